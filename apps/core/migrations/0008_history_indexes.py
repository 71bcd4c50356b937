from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0007_heartbeats"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(fields=["subject"], name="audit_subjects"),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(fields=["actor"], name="audit_actors"),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(fields=["action"], name="audit_actions"),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(
                condition=models.Q(("actor__startswith", "gpufleet/"), _negated=True),
                fields=["id"],
                name="audit_of_people",
            ),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(
                condition=models.Q(("details__has_key", "handover")),
                fields=["subject"],
                name="audit_of_handovers",
            ),
        ),
    ]
