import django.contrib.postgres.constraints
import django.db.models.constraints
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("nodes", "0004_cabling"),
        ("provisioning", "0006_rollouts"),
        ("reservations", "0005_withheld_swaps"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="assignment",
            name="one_booking_per_node_at_a_time",
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=django.contrib.postgres.constraints.ExclusionConstraint(
                condition=models.Q(("ended_at", None)),
                deferrable=django.db.models.constraints.Deferrable["IMMEDIATE"],
                expressions=[("held", "&&"), ("node", "=")],
                name="one_booking_per_node_at_a_time",
            ),
        ),
    ]
