from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0008_history_indexes"),
        ("nodes", "0004_cabling"),
        ("provisioning", "0009_history_indexes"),
        ("reservations", "0006_current_assignments"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="reservation",
            index=models.Index(fields=["ends_at"], name="reservations_by_end"),
        ),
    ]
