import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0002_incidents"),
    ]

    operations = [
        migrations.AddField(
            model_name="site",
            name="power_cap_kw",
            field=models.FloatField(
                blank=True,
                help_text="The most that all servers together may draw. Blank: no limit.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(0),
                    django.core.validators.MaxValueValidator(10000000),
                ],
                verbose_name="power cap, kW",
            ),
        ),
        migrations.AddField(
            model_name="tenant",
            name="quota_nodes",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="The most nodes booked at once. Blank: no limit.",
                null=True,
                verbose_name="quota",
            ),
        ),
    ]
