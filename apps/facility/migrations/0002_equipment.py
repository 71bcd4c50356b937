import django.core.validators
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("facility", "0001_limits"),
    ]

    operations = [
        migrations.CreateModel(
            name="Alarm",
            fields=[
                (
                    "row",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="facility.row",
                    ),
                ),
                ("began_at", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Equipment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=63, unique=True)),
                (
                    "host",
                    models.CharField(
                        max_length=253,
                        validators=[
                            django.core.validators.RegexValidator(
                                "(?a)\\A([\\w.-]+|[\\da-fA-F]*:[\\da-fA-F]*:[\\da-fA-F:.]*)\\Z",
                                "Give a host name or an IP address, with no scheme or port.",
                            )
                        ],
                    ),
                ),
                (
                    "port",
                    models.PositiveIntegerField(
                        default=502,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(65535),
                        ],
                    ),
                ),
                (
                    "unit_id",
                    models.PositiveSmallIntegerField(
                        default=1, validators=[django.core.validators.MaxValueValidator(255)]
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "equipment",
                "ordering": ["name"],
            },
        ),
        migrations.AddField(
            model_name="row",
            name="max_inlet_celsius",
            field=models.FloatField(
                default=32,
                help_text="Above this, the row takes no new bookings.",
                validators=[
                    django.core.validators.MinValueValidator(0),
                    django.core.validators.MaxValueValidator(100),
                ],
                verbose_name="highest inlet, °C",
            ),
        ),
        migrations.AlterField(
            model_name="row",
            name="cooling_kw",
            field=models.FloatField(
                blank=True,
                help_text="The most heat it can remove. If its equipment reports less, that counts.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(0),
                    django.core.validators.MaxValueValidator(1000000),
                ],
                verbose_name="cooling, kW",
            ),
        ),
        migrations.CreateModel(
            name="Bucket",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "step_seconds",
                        "starts_at",
                        "row",
                        "series",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("step_seconds", models.PositiveIntegerField()),
                ("starts_at", models.DateTimeField()),
                ("row", models.CharField(blank=True, max_length=63)),
                ("series", models.CharField(max_length=20)),
                ("count", models.PositiveIntegerField()),
                ("total", models.FloatField()),
                ("highest", models.FloatField()),
                ("last", models.FloatField()),
                ("last_at", models.DateTimeField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("series__in", ["it_kwh", "total_kwh"])),
                        fields=["series", "last_at"],
                        name="meters_by_time",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Contact",
            fields=[
                (
                    "equipment",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="facility.equipment",
                    ),
                ),
                ("busy_until", models.DateTimeField(null=True)),
                ("answered_at", models.DateTimeField(null=True)),
                (
                    "answers",
                    models.JSONField(
                        default=dict, help_text="By point: a number, or why there is none."
                    ),
                ),
                (
                    "problem",
                    models.TextField(blank=True, help_text="Why the last call failed, if it did."),
                ),
                ("heartbeat", models.JSONField(default=list)),
                (
                    "beat_at",
                    models.DateTimeField(help_text="When the heartbeat last changed.", null=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Point",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "quantity",
                    models.CharField(
                        choices=[
                            ("it_power", "servers' draw"),
                            ("total_power", "total draw"),
                            ("it_energy", "servers' meter"),
                            ("total_energy", "main meter"),
                            ("cooling", "cooling capacity"),
                            ("inlet", "inlet temperature"),
                            ("outside", "outside temperature"),
                            ("heartbeat", "heartbeat"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "table",
                    models.CharField(
                        choices=[
                            ("holding", "holding (function 3)"),
                            ("input", "input (function 4)"),
                        ],
                        default="holding",
                        max_length=10,
                    ),
                ),
                (
                    "address",
                    models.PositiveIntegerField(help_text="From 0, as on the wire: 40001 is 0."),
                ),
                (
                    "data_type",
                    models.CharField(
                        choices=[
                            ("uint16", "uint16"),
                            ("int16", "int16"),
                            ("uint32", "uint32"),
                            ("int32", "int32"),
                            ("uint64", "uint64"),
                            ("int64", "int64"),
                            ("float32", "float32"),
                            ("float64", "float64"),
                        ],
                        default="uint16",
                        max_length=10,
                    ),
                ),
                (
                    "word_order",
                    models.CharField(
                        choices=[("high_first", "High First"), ("low_first", "Low First")],
                        default="high_first",
                        max_length=10,
                    ),
                ),
                (
                    "scale",
                    models.FloatField(default=1, help_text="The register is multiplied by it."),
                ),
                (
                    "unit",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("W", "W"),
                            ("kW", "kW"),
                            ("MW", "MW"),
                            ("Wh", "Wh"),
                            ("kWh", "kWh"),
                            ("MWh", "MWh"),
                            ("C", "C"),
                            ("F", "F"),
                            ("K", "K"),
                        ],
                        max_length=5,
                    ),
                ),
                (
                    "not_available",
                    models.CharField(
                        blank=True,
                        help_text="What it holds for no value: 0x8000, say, or -999.",
                        max_length=30,
                    ),
                ),
                (
                    "lowest",
                    models.FloatField(
                        blank=True, help_text="That is plausible, in its unit.", null=True
                    ),
                ),
                (
                    "highest",
                    models.FloatField(
                        blank=True, help_text="That is plausible, in its unit.", null=True
                    ),
                ),
                (
                    "equipment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="points",
                        to="facility.equipment",
                    ),
                ),
                (
                    "row",
                    models.ForeignKey(
                        blank=True,
                        help_text="Blank for the whole site.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="facility.row",
                    ),
                ),
            ],
            options={
                "ordering": ["equipment_id", "table", "address"],
            },
        ),
    ]
