from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0008_history_indexes"),
        ("nodes", "0004_cabling"),
        ("provisioning", "0009_history_indexes"),
        ("remediation", "0002_incidents"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="incident",
            index=models.Index(
                condition=models.Q(("is_announced", False)), fields=["id"], name="unannounced"
            ),
        ),
    ]
