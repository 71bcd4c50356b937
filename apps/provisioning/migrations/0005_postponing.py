import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("nodes", "0004_cabling"),
        ("provisioning", "0004_tenants"),
    ]

    operations = [
        migrations.CreateModel(
            name="Gate",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("owner", models.CharField(max_length=200, unique=True)),
                (
                    "lapses_at",
                    models.DateTimeField(
                        help_text="In wall time, so that a dead owner stops nothing."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ClosedRow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "row",
                    models.CharField(blank=True, help_text="Blank: the whole site.", max_length=63),
                ),
                ("owner", models.CharField(max_length=200)),
                ("reason", models.TextField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("row", "owner"), name="one_closure_per_owner")
                ],
            },
        ),
        migrations.CreateModel(
            name="Postponement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("owner", models.CharField(max_length=200)),
                (
                    "operation_id",
                    models.UUIDField(help_text="The node's, when this was last asked for."),
                ),
                (
                    "until",
                    models.DateTimeField(help_text="Without it, until it is lifted.", null=True),
                ),
                ("reason", models.TextField()),
                (
                    "interrupts",
                    models.BooleanField(default=False, help_text="A test under way is stopped."),
                ),
                (
                    "node",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="postponements",
                        to="nodes.node",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("node", "owner"), name="one_postponement_per_owner"
                    )
                ],
            },
        ),
    ]
