import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reservations", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="assignment",
            name="ready_at",
            field=models.DateTimeField(help_text="When the tenant could first use it.", null=True),
        ),
        migrations.AddField(
            model_name="assignment",
            name="replaces",
            field=models.ForeignKey(
                help_text="The slot's last good node.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="reservations.assignment",
            ),
        ),
    ]
