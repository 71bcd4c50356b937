import django.contrib.postgres.fields
import django.contrib.postgres.fields.ranges
from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("reservations", "0004_calendar"),
    ]

    operations = [
        migrations.AddField(
            model_name="assignment",
            name="swap_withheld",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=django.contrib.postgres.fields.ranges.DateTimeRangeField(),
                help_text="When a node was free to replace it, but swaps were rationed.",
                null=True,
                size=None,
            ),
        ),
    ]
