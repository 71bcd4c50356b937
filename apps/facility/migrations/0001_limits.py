import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Row",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=63, unique=True)),
                (
                    "cooling_kw",
                    models.FloatField(
                        help_text="The most heat it can remove.",
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="cooling, kW",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
    ]
