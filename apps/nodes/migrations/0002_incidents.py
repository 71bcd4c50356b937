import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("nodes", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="node",
            name="holds_tenant_data",
            field=models.BooleanField(
                default=False,
                help_text="A tenant has had its disks since they were last proven erased.",
            ),
        ),
        migrations.AddField(
            model_name="node",
            name="needs_retest",
            field=models.BooleanField(
                default=False, help_text="It goes through burn-in before its next tenant."
            ),
        ),
        migrations.AddField(
            model_name="node",
            name="repair_at",
            field=models.DateTimeField(
                blank=True,
                help_text="When it is repaired unaided. Without it, it waits.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="node",
            name="repaired_at",
            field=models.DateTimeField(blank=True, help_text="Older faults are past.", null=True),
        ),
        migrations.AddField(
            model_name="node",
            name="retests",
            field=models.PositiveSmallIntegerField(default=0, help_text="Since its last tenant."),
        ),
        migrations.AddField(
            model_name="node",
            name="unheard",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                blank=True,
                default=list,
                help_text="Silent: its agent, or its BMC.",
                size=None,
            ),
        ),
    ]
