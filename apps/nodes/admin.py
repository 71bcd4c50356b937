from django.contrib import admin
from django.urls import URLPattern, path
from django.utils.html import format_html_join

from apps.core import audit
from apps.core.backoffice import AuditedAdmin, ReadOnlyAdmin, ReadOnlyInline, button
from apps.nodes import actions
from apps.nodes.import_page import import_page
from apps.nodes.models import Disk, Gpu, Hold, Node, Profile

RECENT_EVENTS = 30


class GpuInline(ReadOnlyInline):
    model = Gpu
    fields = ["model", "serial", "firmware"]


class DiskInline(ReadOnlyInline):
    model = Disk


class HoldInline(ReadOnlyInline):
    model = Hold


def provision(node: Node, *, actor: audit.Actor) -> None:
    actions.provision([node.name], actor=actor)


def repair_reflashed(node: Node, *, actor: audit.Actor) -> None:
    actions.repair(node, actor=actor, reflashed=True)


def rma_unerased(node: Node, *, actor: audit.Actor) -> None:
    actions.send_to_rma(node, actor=actor, unerased_disks_acknowledged=True)


@admin.register(Node)
class NodeAdmin(ReadOnlyAdmin):
    list_display = ["name", "pod", "rack", "state", "state_since", "model", "waiting_for", "cause"]
    list_filter = ["state", "rack__pod", "profile"]
    list_select_related = ["rack__pod"]
    search_fields = ["name", "serial", "gpus__serial"]
    inlines = [HoldInline, GpuInline, DiskInline]
    fieldsets = [
        (None, {"fields": ["state", "state_since", "waiting_for", "cause", "data_hold_until"]}),
        ("Health", {"fields": ["health", "unheard", "needs_retest", "holds_tenant_data"]}),
        ("Place", {"fields": ["pod", "rack", "unit", "bmc", "address", "boot_mac", "network"]}),
        (
            "Hardware",
            {
                "fields": [
                    "profile",
                    "manufacturer",
                    "model",
                    "serial",
                    "tpm",
                    "firmware",
                    "needs_reflash",
                ]
            },
        ),
        ("History", {"fields": ["recent_events"]}),
    ]
    actions = [
        button(provision, "Provision"),
        button(actions.drain, "Drain"),
        button(actions.quarantine, "Quarantine"),
        button(actions.retest, "Test again"),
        button(actions.repair, "Repair"),
        button(repair_reflashed, "Repair, having reflashed it by hand"),
        button(actions.hold, "Hold"),
        button(actions.unhold, "Lift the hold"),
        button(actions.send_to_rma, "Send to RMA"),
        button(rma_unerased, "Send to RMA, acknowledging that its disks are unerased"),
        button(actions.mark_replaced, "Mark as replaced"),
        button(actions.forget_bmc_certificate, "Forget the BMC's certificate"),
    ]

    def get_urls(self) -> list[URLPattern]:
        page = path("import/", self.admin_site.admin_view(import_page), name="import-nodes")
        return [page, *super().get_urls()]

    @admin.display(ordering="rack__pod__name")
    def pod(self, node: Node) -> str:
        return node.rack.pod.name

    def recent_events(self, node: Node) -> str:
        rows = (
            (f"{each.at:%Y-%m-%d %H:%M}", each.action, each.actor, each.details.get("reason", ""))
            for each in audit.history(node).order_by("-id")[:RECENT_EVENTS]
        )
        return format_html_join("", "<div>{} <b>{}</b> by {} <i>{}</i></div>", rows)


@admin.register(Profile)
class ProfileAdmin(AuditedAdmin):
    list_display = ["name", "model", "gpus", "disks", "infiniband_ports", "burn_in_minutes"]
