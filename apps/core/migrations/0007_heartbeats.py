from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0006_token_issuer"),
    ]

    operations = [
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("part", models.CharField(max_length=50, primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
            ],
        ),
    ]
