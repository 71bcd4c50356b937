import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("nodes", "0002_incidents"),
        ("provisioning", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="boot",
            name="wall_started_at",
            field=models.DateTimeField(default=django.utils.timezone.now),
        ),
        migrations.AddField(
            model_name="handover",
            name="fault",
            field=models.CharField(
                blank=True,
                choices=[
                    ("claimed", "on the word of the tenant or their system"),
                    ("confirmed", "confirmed by the BMC"),
                ],
                help_text="What ended it.",
                max_length=20,
            ),
        ),
        migrations.CreateModel(
            name="Diagnosis",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("operation_id", models.UUIDField()),
                ("tool", models.CharField(max_length=100)),
                ("at", models.DateTimeField()),
                ("output", models.TextField()),
                (
                    "node",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="diagnoses",
                        to="nodes.node",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("operation_id", "tool"), name="one_diagnosis_per_tool"
                    )
                ],
            },
        ),
    ]
