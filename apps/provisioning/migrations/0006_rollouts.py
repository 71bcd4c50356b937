import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("attestation", "0003_rollouts"),
        ("nodes", "0004_cabling"),
        ("provisioning", "0005_postponing"),
    ]

    operations = [
        migrations.AddField(
            model_name="firmwarebuild",
            name="references",
            field=models.ManyToManyField(
                editable=False,
                help_text="What came with it.",
                related_name="+",
                to="attestation.referencevalues",
            ),
        ),
        migrations.AddField(
            model_name="firmwarebuild",
            name="standing",
            field=models.CharField(
                choices=[
                    ("loaded", "loaded as proven"),
                    ("candidate", "waiting for a rollout to prove it"),
                    ("proven", "proven by a rollout"),
                    ("halted", "halted or rolled back"),
                ],
                default="loaded",
                editable=False,
                max_length=20,
            ),
        ),
        migrations.CreateModel(
            name="FirmwareOrder",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "least_bandwidth_gbs",
                    models.FloatField(default=0, help_text="By the node's own record."),
                ),
                (
                    "build",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="provisioning.firmwarebuild",
                    ),
                ),
                (
                    "node",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="nodes.node",
                    ),
                ),
            ],
        ),
    ]
