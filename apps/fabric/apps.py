from django.apps import AppConfig
from django.db.models.signals import post_save


class FabricConfig(AppConfig):
    name = "apps.fabric"

    def ready(self) -> None:
        from apps.fabric.inventory_guard import refuse_move_against_fabric  # noqa: PLC0415

        post_save.connect(refuse_move_against_fabric, sender="core.AuditEntry")
