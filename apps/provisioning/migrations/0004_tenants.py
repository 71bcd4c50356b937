from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("provisioning", "0003_limits"),
    ]

    operations = [
        migrations.AddField(
            model_name="image",
            name="description",
            field=models.CharField(blank=True, max_length=500),
        ),
        migrations.AddField(
            model_name="image",
            name="login",
            field=models.CharField(
                blank=True, help_text="The user that gets the booking's SSH keys.", max_length=32
            ),
        ),
    ]
