from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("nodes", "0004_cabling"),
        ("provisioning", "0008_dhcp_address"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="boot",
            index=models.Index(
                condition=models.Q(("ended_at", None)), fields=["node"], name="running_boots"
            ),
        ),
        migrations.AddIndex(
            model_name="burninresult",
            index=models.Index(fields=["node", "at"], name="burn_in_by_time"),
        ),
    ]
