from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("attestation", "0003_rollouts"),
    ]

    operations = [
        migrations.AlterField(
            model_name="certificate",
            name="created_at",
            field=models.DateTimeField(auto_now_add=True, db_index=True),
        ),
    ]
