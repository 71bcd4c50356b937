from typing import Any

from django.db import migrations

API_RIGHTS = [
    ("operate", "Can change the fleet through the API"),
    ("grant_access", "Can manage tenants' users and tokens through the API"),
]


def keep_what_staff_could_do(apps: Any, schema_editor: Any) -> None:
    """Until there were roles, all staff could use the whole API."""
    users = apps.get_model("core", "User").objects
    for user in users.filter(is_staff=True, is_superuser=False):
        types = apps.get_model("contenttypes", "ContentType").objects
        of_user, _ = types.get_or_create(app_label="core", model="user")
        for codename, name in API_RIGHTS:
            right, _ = apps.get_model("auth", "Permission").objects.get_or_create(
                content_type=of_user, codename=codename, defaults={"name": name}
            )
            user.user_permissions.add(right)


class Migration(migrations.Migration):
    dependencies = [
        ("contenttypes", "0002_remove_content_type_name"),
        ("core", "0004_tenants"),
    ]

    operations = [
        migrations.AlterModelOptions(name="user", options={"permissions": API_RIGHTS}),
        migrations.RunPython(keep_what_staff_could_do, migrations.RunPython.noop),
    ]
