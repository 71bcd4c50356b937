from datetime import datetime
from functools import cached_property
from typing import Any

from django.db.models import Prefetch, QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core import clock
from apps.core.access import user_of, visible_to
from apps.core.idempotency import IdempotentView
from apps.core.models import Site, Tenant, User
from apps.core.pagination import PagesByAge
from apps.core.parsing import Body, Moment
from apps.nodes.models import Node
from apps.reservations import actions
from apps.reservations.chances import Odds
from apps.reservations.models import Assignment, Reservation
from apps.reservations.orders import Order, check_end

NOT_ISOLATED = (
    "No network automation keeps these nodes apart: they may share a network with other tenants' "
    "nodes and with the site's own."
)

SLOTS = Assignment.objects.select_related("node__rack__pod", "handover").only(
    *(
        "reservation",
        "slot",
        "was_given_up",
        "ended_at",
        "node__rack__name",
        "node__rack__pod__name",
    ),
    *(
        f"node__{name}"
        for name in ("name", "state", "generation", "data_hold_until", "grace_until")
    ),
    *(f"handover__{name}" for name in ("address", "certificate", "exit_certificate")),
    *("handover__generation", "handover__is_isolated"),
)


class NewEnd(Body):
    ends_at = Moment()


class NodeOfBooking(Body):
    node = serializers.CharField(max_length=63)


def node_of(reservation: Reservation, name: str) -> Node:
    node = Node.objects.filter(name=name, assignments__reservation=reservation).first()
    if node is None:
        raise serializers.ValidationError({"node": ["The booking has no such node."]})
    return node


class SlotSerializer(serializers.Serializer[Any]):
    slot = serializers.IntegerField()
    node = serializers.CharField(allow_null=True)
    pod = serializers.CharField(allow_null=True)
    rack = serializers.CharField(allow_null=True)
    state = serializers.CharField(allow_null=True, help_text="The state of the node.")
    address = serializers.IPAddressField(allow_null=True)
    certificate = serializers.UUIDField(allow_null=True)
    exit_certificate = serializers.UUIDField(
        allow_null=True, help_text="Issued once the booking is over and the disks are erased."
    )


class HeldNodeSerializer(serializers.Serializer[Any]):
    node = serializers.CharField(source="node.name")
    address = serializers.IPAddressField(source="handover.address")
    until = serializers.DateTimeField(source="kept_until")


class ReservationSerializer(serializers.ModelSerializer[Reservation]):
    tenant = serializers.CharField(source="tenant.name")
    nodes = serializers.IntegerField(source="node_count")
    image = serializers.CharField(source="image.name")
    slots = serializers.SerializerMethodField()
    replacement_chance = serializers.SerializerMethodField()
    held_nodes = serializers.SerializerMethodField()
    network_isolated = serializers.SerializerMethodField()
    warnings = serializers.SerializerMethodField()

    class Meta:
        model = Reservation
        fields = [
            *("id", "tenant", "state", "failure", "starts_at", "ends_at", "closed_at"),
            *("nodes", "placement", "image", "ssh_keys", "nonce", "flexible", "slots"),
            *("replacement_chance", "held_nodes", "network_isolated", "warnings"),
        ]

    @cached_property
    def _site(self) -> Site:
        return Site.load()

    @cached_property
    def _odds(self) -> Odds:
        return Odds(self._site.spares_per_pod)

    def get_replacement_chance(self, reservation: Reservation) -> float | None:
        """That a node which fails is replaced at once, even if its pod is otherwise full."""
        nodes = [each.node for each in reservation.assignments.all() if not each.was_given_up]
        return None if reservation.closed_at else self._odds.of(reservation, nodes)

    @cached_property
    def _now(self) -> datetime:
        return clock.now()

    @extend_schema_field(HeldNodeSerializer(many=True))
    def get_held_nodes(self, reservation: Reservation) -> Any:
        return HeldNodeSerializer(reservation.held_assignments(self._now), many=True).data

    def get_network_isolated(self, reservation: Reservation) -> bool:
        """Whether the site confirms each node's move into the tenant's own network."""
        handovers = [each.handover for each in reservation.assignments.all() if each.handover]
        outcomes = {each.is_isolated for each in handovers} - {None}
        return all(outcomes) and bool(
            self._site.network_url or (outcomes and reservation.closed_at)
        )

    def get_warnings(self, reservation: Reservation) -> list[str]:
        return [] if self.get_network_isolated(reservation) else [NOT_ISOLATED]

    @extend_schema_field(SlotSerializer(many=True))
    def get_slots(self, reservation: Reservation) -> list[dict[str, Any]]:
        """A closed booking shows the nodes that it had last, and nothing of what became of them."""
        empty = dict.fromkeys(SlotSerializer._declared_fields)
        slots = [empty | {"slot": slot} for slot in range(reservation.node_count)]
        for each in reservation.assignments.all():
            if each.was_given_up:
                continue
            node, slot = each.node, slots[each.slot]
            slot.update(node=node.name, pod=node.rack.pod.name, rack=node.rack.name)
            if not reservation.closed_at:
                slot.update(state=node.state, address=each.handover and each.handover.address)
            if each.handover:
                slot.update(certificate=each.handover.certificate_id)
                slot.update(exit_certificate=each.handover.exit_certificate_id)
        return slots


def _customer(user: User, name: str) -> Tenant:
    if user.tenant and name in ("", user.tenant.name):
        return user.tenant
    if not (user.is_staff and name):
        raise PermissionDenied('A tenant books for itself. An operator names one in "tenant".')
    tenant = Tenant.objects.filter(name=name).first()
    if tenant is None:
        raise serializers.ValidationError({"tenant": ["There is no such tenant."]})
    return tenant


class ReservationViewSet(IdempotentView, viewsets.ReadOnlyModelViewSet[Reservation]):
    """Book nodes, watch them come up, and give them back."""

    queryset = Reservation.objects.select_related("tenant", "image").prefetch_related(
        Prefetch("assignments", SLOTS)
    )
    serializer_class = ReservationSerializer
    permission_classes = [IsAuthenticated]
    pagination_class = PagesByAge
    filterset_fields = ["state"]

    def get_queryset(self) -> QuerySet[Reservation]:
        return visible_to(user_of(self.request), super().get_queryset())

    def get_serializer_class(self) -> type[serializers.BaseSerializer[Any]]:
        bodies: dict[str, type[Body]] = {
            "create": Order,
            "extend": NewEnd,
            "reboot": NodeOfBooking,
            "release": NodeOfBooking,
        }
        return bodies.get(self.action, ReservationSerializer)

    @extend_schema(responses={201: ReservationSerializer})
    def create(self, request: Request) -> Response:
        """Books nodes. A refusal names the limit that binds, and what would be accepted."""
        user, order = user_of(request), Order.read(request.data)
        tenant = _customer(user, order.pop("tenant", ""))
        return self._show(actions.book(tenant, actor=user, **order), status=201)

    @extend_schema(request=NewEnd)
    @action(["post"], detail=True)
    def extend(self, request: Request, pk: str) -> Response:
        """Moves the end of a booking, to later or to sooner."""
        reservation, ends_at = self.get_object(), NewEnd.read(request.data)["ends_at"]
        check_end(reservation.starts_at, ends_at, clock.now())
        return self._show(actions.change_end(reservation, ends_at, actor=user_of(request)))

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        """Cancels a booking, or ends a running one. Its nodes are wiped at once."""
        return self._show(actions.cancel(self.get_object(), actor=user_of(request)))

    @extend_schema(request=NodeOfBooking, responses={202: ReservationSerializer})
    @action(["post"], detail=True)
    def reboot(self, request: Request, pk: str) -> Response:
        """Switches one of the booking's nodes off and on again. It starts from its disk."""
        reservation = self.get_object()
        node = node_of(reservation, NodeOfBooking.read(request.data)["node"])
        actions.reboot(reservation, node, actor=user_of(request))
        return self._show(reservation, status=202)

    @extend_schema(request=NodeOfBooking)
    @action(["post"], detail=True)
    def release(self, request: Request, pk: str) -> Response:
        """Ends the data hold on one of `held_nodes`. Its disks are then erased."""
        reservation = self.get_object()
        node = node_of(reservation, NodeOfBooking.read(request.data)["node"])
        actions.give_back(reservation, node, actor=user_of(request))
        return self._show(reservation)

    def _show(self, reservation: Reservation, status: int = 200) -> Response:
        fresh = self.get_queryset().get(pk=reservation.pk)
        return Response(ReservationSerializer(fresh).data, status)
