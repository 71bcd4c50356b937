from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("provisioning", "0002_incidents"),
    ]

    operations = [
        migrations.AddField(
            model_name="handover",
            name="sealed_user_data",
            field=models.TextField(blank=True),
        ),
    ]
