from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("nodes", "0002_incidents"),
    ]

    operations = [
        migrations.AddField(
            model_name="profile",
            name="idle_watts",
            field=models.PositiveIntegerField(default=0, help_text="What it draws on and unused."),
        ),
    ]
