from django.db import migrations, models

import apps.provisioning.models


class Migration(migrations.Migration):
    dependencies = [
        ("provisioning", "0006_rollouts"),
    ]

    operations = [
        migrations.CreateModel(
            name="BootLoader",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "file",
                    models.FileField(
                        max_length=300, upload_to=apps.provisioning.models.path_by_content
                    ),
                ),
                ("sha256", models.CharField(editable=False, max_length=64, verbose_name="SHA-256")),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
