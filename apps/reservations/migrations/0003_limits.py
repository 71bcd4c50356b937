from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reservations", "0002_incidents"),
    ]

    operations = [
        migrations.AddField(
            model_name="reservation",
            name="sealed_user_data",
            field=models.TextField(blank=True, editable=False),
        ),
    ]
