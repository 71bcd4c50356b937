import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0005_roles"),
    ]

    operations = [
        migrations.AddField(
            model_name="token",
            name="issued_by",
            field=models.ForeignKey(
                editable=False,
                help_text="The token that asked for it, and with which it is revoked.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="issued",
                to="core.token",
            ),
        ),
    ]
