import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("nodes", "0004_cabling"),
        ("provisioning", "0006_rollouts"),
    ]

    operations = [
        migrations.CreateModel(
            name="Upload",
            fields=[],
            options={
                "verbose_name": "build",
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("provisioning.firmwarebuild",),
        ),
        migrations.CreateModel(
            name="Rollout",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("halted", "Halted"),
                            ("done", "Done"),
                            ("rolling_back", "Rolling Back"),
                            ("rolled_back", "Rolled Back"),
                        ],
                        default="running",
                        max_length=20,
                    ),
                ),
                (
                    "is_reversed",
                    models.BooleanField(default=False, help_text="Its nodes are going back."),
                ),
                (
                    "urgent",
                    models.BooleanField(default=False, help_text="Rented nodes are swapped out."),
                ),
                (
                    "notice_minutes",
                    models.PositiveIntegerField(help_text="Between telling a tenant and the swap."),
                ),
                ("soak_minutes", models.PositiveIntegerField(help_text="Between two waves.")),
                ("wave", models.PositiveSmallIntegerField(default=0, help_text="0 is the canary.")),
                (
                    "background_rate",
                    models.FloatField(help_text="Of burn-ins that failed before it began."),
                ),
                ("reason", models.TextField(blank=True, help_text="Why it halted.")),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "builds",
                    models.ManyToManyField(
                        help_text="One a profile.",
                        related_name="+",
                        to="provisioning.firmwarebuild",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Target",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("from_version", models.TextField(blank=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("draining", "Draining"),
                            ("updating", "Updating"),
                            ("updated", "Updated"),
                            ("failed", "Failed"),
                        ],
                        default="pending",
                        max_length=20,
                    ),
                ),
                ("wave", models.PositiveSmallIntegerField(null=True)),
                (
                    "is_claimed",
                    models.BooleanField(default=True, help_text="Its rollout has not ended."),
                ),
                (
                    "is_on_trial",
                    models.BooleanField(default=False, help_text="It is held, away from tenants."),
                ),
                (
                    "is_excused",
                    models.BooleanField(
                        default=False, help_text="The rollout was resumed after it."
                    ),
                ),
                (
                    "swap_after",
                    models.DateTimeField(help_text="As its tenant has been told.", null=True),
                ),
                ("finished_at", models.DateTimeField(null=True)),
                ("failure", models.TextField(blank=True)),
                (
                    "build",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="provisioning.firmwarebuild",
                    ),
                ),
                (
                    "node",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="nodes.node",
                    ),
                ),
                (
                    "rollout",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="targets",
                        to="rollouts.rollout",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("is_claimed", True)),
                        fields=("node",),
                        name="one_rollout_per_node",
                    )
                ],
            },
        ),
    ]
