import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0002_incidents"),
        ("nodes", "0002_incidents"),
        ("provisioning", "0002_incidents"),
        ("remediation", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Watch",
            fields=[
                (
                    "node",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="watch",
                        serialize=False,
                        to="nodes.node",
                    ),
                ),
                ("due_at", models.DateTimeField(db_index=True)),
                (
                    "misses",
                    models.PositiveIntegerField(default=0, help_text="Unanswered, in a row."),
                ),
            ],
        ),
        migrations.AddField(
            model_name="fault",
            name="boot",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="faults",
                to="provisioning.boot",
            ),
        ),
        migrations.AddField(
            model_name="fault",
            name="gpu_serial",
            field=models.TextField(blank=True, verbose_name="GPU"),
        ),
        migrations.AddField(
            model_name="fault",
            name="response",
            field=models.CharField(
                blank=True,
                choices=[
                    ("record", "record"),
                    ("tell", "tell"),
                    ("retest", "retest"),
                    ("drain", "drain"),
                    ("quarantine", "quarantine"),
                ],
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="fault",
            name="source",
            field=models.CharField(
                choices=[
                    ("agent", "agent"),
                    ("alert", "alert"),
                    ("bmc", "bmc"),
                    ("tenant", "tenant"),
                    ("operator", "operator"),
                    ("pipeline", "pipeline"),
                ],
                default="agent",
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="fault",
            name="summary",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="fault",
            name="wall_at",
            field=models.DateTimeField(default=django.utils.timezone.now),
        ),
        migrations.AlterField(
            model_name="fault",
            name="code",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AlterField(
            model_name="fault",
            name="kind",
            field=models.CharField(blank=True, max_length=20),
        ),
        migrations.CreateModel(
            name="Breaker",
            fields=[
                (
                    "id",
                    models.SmallIntegerField(
                        default=1, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("tripped_at", models.DateTimeField(editable=False, null=True)),
                ("reason", models.TextField(blank=True, editable=False)),
                (
                    "counts_after",
                    models.BigIntegerField(
                        default=0,
                        editable=False,
                        help_text="The last incident before the last reset.",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "breaker",
                "abstract": False,
                "constraints": [
                    models.CheckConstraint(condition=models.Q(("id", 1)), name="one_breaker")
                ],
            },
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "generation",
                    models.PositiveIntegerField(
                        help_text="Which server stood in the node's place."
                    ),
                ),
                ("gpu_serial", models.TextField(blank=True, db_index=True, verbose_name="GPU")),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("agent", "agent"),
                            ("alert", "alert"),
                            ("bmc", "bmc"),
                            ("tenant", "tenant"),
                            ("operator", "operator"),
                            ("pipeline", "pipeline"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("withheld", "withheld by the breaker"),
                            ("draining", "draining"),
                            ("data_hold", "data hold"),
                            ("quarantined", "quarantined"),
                            ("repairing", "repairing"),
                            ("needs_operator", "needs an operator"),
                            ("resolved", "resolved"),
                            ("relapsed", "relapsed"),
                            ("rma", "sent to RMA"),
                        ],
                        max_length=20,
                    ),
                ),
                ("cause", models.TextField()),
                (
                    "shared_cause",
                    models.TextField(
                        blank=True, help_text="What it shares with others of its time."
                    ),
                ),
                (
                    "is_strike",
                    models.BooleanField(default=False, help_text="It counts toward an RMA."),
                ),
                ("is_announced", models.BooleanField(default=False)),
                ("opened_at", models.DateTimeField(db_index=True)),
                ("closed_at", models.DateTimeField(null=True)),
                (
                    "first_entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="core.auditentry",
                    ),
                ),
                (
                    "handover",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="provisioning.handover",
                    ),
                ),
                (
                    "last_entry",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="core.auditentry",
                    ),
                ),
                (
                    "node",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="incidents",
                        to="nodes.node",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="core.tenant",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="fault",
            name="incident",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="faults",
                to="remediation.incident",
            ),
        ),
        migrations.AddConstraint(
            model_name="incident",
            constraint=models.UniqueConstraint(
                condition=models.Q(("closed_at", None)), fields=("node",), name="one_open_incident"
            ),
        ),
    ]
