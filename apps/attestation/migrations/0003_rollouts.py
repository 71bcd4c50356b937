from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("attestation", "0002_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="referencevalues",
            name="is_expected",
            field=models.BooleanField(
                default=False,
                help_text="They came with a build, and no canary has matched them yet.",
            ),
        ),
    ]
