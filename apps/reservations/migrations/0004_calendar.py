import django.contrib.postgres.constraints
import django.contrib.postgres.fields.ranges
import django.db.models.constraints
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0004_tenants"),
        ("nodes", "0003_limits"),
        ("provisioning", "0004_tenants"),
        ("reservations", "0003_limits"),
    ]

    operations = [
        migrations.CreateModel(
            name="Absence",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "held",
                    django.contrib.postgres.fields.ranges.DateTimeRangeField(
                        help_text="Until it has been burnt in, wiped and attested."
                    ),
                ),
                (
                    "stage",
                    models.CharField(
                        choices=[
                            ("planned", "Planned"),
                            ("away", "Away"),
                            ("returning", "Returning"),
                        ],
                        default="planned",
                        max_length=20,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MaintenanceWindow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reason", models.CharField(blank=True, max_length=500)),
                ("starts_at", models.DateTimeField()),
                ("ends_at", models.DateTimeField()),
                ("cancelled_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="TrackRecord",
            fields=[
                (
                    "id",
                    models.SmallIntegerField(
                        default=1, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("node_days", models.FloatField(default=0)),
                ("faults", models.PositiveIntegerField(default=0)),
                ("repairs", models.PositiveIntegerField(default=0, help_text="That are finished.")),
                (
                    "days_out",
                    models.FloatField(default=0, help_text="In all, unfinished repairs included."),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.RemoveConstraint(
            model_name="assignment",
            name="one_booking_per_node_at_a_time",
        ),
        migrations.RemoveConstraint(
            model_name="assignment",
            name="one_node_per_slot_at_a_time",
        ),
        migrations.AddField(
            model_name="reservation",
            name="replan_at",
            field=models.DateTimeField(help_text="In wall time, while it is short.", null=True),
        ),
        migrations.AddIndex(
            model_name="reservation",
            index=models.Index(
                condition=models.Q(("closed_at", None), ("is_short", True)),
                fields=["id"],
                name="short_reservations",
            ),
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=django.contrib.postgres.constraints.ExclusionConstraint(
                deferrable=django.db.models.constraints.Deferrable["IMMEDIATE"],
                expressions=[("held", "&&"), ("node", "=")],
                name="one_booking_per_node_at_a_time",
            ),
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=django.contrib.postgres.constraints.ExclusionConstraint(
                condition=models.Q(("handover__isnull", False)),
                expressions=[("reservation", "="), ("slot", "="), ("held", "&&")],
                name="one_node_per_slot_at_a_time",
            ),
        ),
        migrations.AddField(
            model_name="absence",
            name="node",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="absences",
                to="nodes.node",
            ),
        ),
        migrations.AddField(
            model_name="maintenancewindow",
            name="nodes",
            field=models.ManyToManyField(related_name="+", to="nodes.node"),
        ),
        migrations.AddField(
            model_name="absence",
            name="window",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="absences",
                to="reservations.maintenancewindow",
            ),
        ),
        migrations.AddConstraint(
            model_name="trackrecord",
            constraint=models.CheckConstraint(
                condition=models.Q(("id", 1)), name="one_trackrecord"
            ),
        ),
        migrations.AddConstraint(
            model_name="absence",
            constraint=django.contrib.postgres.constraints.ExclusionConstraint(
                expressions=[("held", "&&"), ("node", "=")], name="one_absence_per_node_at_a_time"
            ),
        ),
    ]
