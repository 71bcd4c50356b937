import hashlib
import uuid
from datetime import datetime
from pathlib import Path, PurePath
from typing import Any, Self

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.core.files import File
from django.core.signing import Signer
from django.db import models
from django.utils import timezone

from apps.attestation.models import Certificate, ReferenceValues
from apps.core.compiled import compiled
from apps.core.models import Tenant
from apps.nodes.lifecycle import State
from apps.nodes.models import Node, Profile
from apps.nodes.redfish import same_version
from apps.provisioning.burnin.verdicts import Verdict

VERDICT_CHOICES = [(verdict.value, verdict.value) for verdict in Verdict]


def sha256_of(file: "File[Any]") -> str:
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    return digest.hexdigest()


def path_by_content(stored: "StoredFile", name: str) -> str:
    return f"{stored.sha256[:16]}/{PurePath(name).name}"


class StoredFile(models.Model):
    file = models.FileField(upload_to=path_by_content, max_length=300)
    sha256 = models.CharField("SHA-256", max_length=64, editable=False)

    media_type = "application/octet-stream"

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.sha256 = sha256_of(self.file)
        super().save(*args, **kwargs)

    @property
    def path(self) -> Path:
        return Path(self.file.path)


class BootLoader(StoredFile):
    """iPXE, for firmware that boots by HTTP. The newest is served."""

    media_type = "application/efi"

    def __str__(self) -> str:
        return f"boot loader {self.sha256[:12]}"


class ServiceImage(StoredFile):
    """What nodes network-boot between tenants. It holds the agent. The newest is served."""

    media_type = "application/efi"

    def __str__(self) -> str:
        return f"service image {self.sha256[:12]}"


class Image(StoredFile):
    """An operating system that a tenant can have written to their nodes."""

    name = models.CharField(max_length=100, unique=True)
    description = models.CharField(max_length=500, blank=True)
    login = models.CharField(
        max_length=32, blank=True, help_text="The user that gets the booking's SSH keys."
    )
    runs_agent = models.BooleanField(
        default=True,
        help_text="It starts the agent in report-only mode, and a handover waits for that.",
    )

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name


class FirmwareBuild(StoredFile):
    """For each component, provisioning flashes the profile's build that was proven last."""

    class Component(models.TextChoices):
        BMC = "bmc", "BMC"
        BIOS = "bios", "BIOS"
        GPU = "gpu", "GPU"

    class Standing(models.TextChoices):
        LOADED = "loaded", "loaded as proven"
        CANDIDATE = "candidate", "waiting for a rollout to prove it"
        PROVEN = "proven", "proven by a rollout"
        HALTED = "halted", "halted or rolled back"

    profile = models.ForeignKey(Profile, models.PROTECT, related_name="firmware_builds")
    component = models.CharField(max_length=10, choices=Component)
    version = models.CharField(max_length=200, help_text="As the BMC reports it once flashed.")
    saved_at = models.DateTimeField(auto_now=True)
    standing = models.CharField(
        max_length=20, choices=Standing, default=Standing.LOADED, editable=False
    )
    references = models.ManyToManyField(
        ReferenceValues, related_name="+", editable=False, help_text="What came with it."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                name="one_build_per_version", fields=["profile", "component", "version"]
            )
        ]

    def __str__(self) -> str:
        return f"{self.profile} {self.component} {self.version}"

    def runs_on(self, node: Node) -> bool:
        return same_version(node.firmware.get(self.component, ""), self.version)


@compiled
def _trusted_builds(profile: int) -> models.QuerySet[FirmwareBuild]:
    trusted = [FirmwareBuild.Standing.LOADED, FirmwareBuild.Standing.PROVEN]
    return FirmwareBuild.objects.filter(profile=profile, standing__in=trusted).order_by("saved_at")


def targets_of(profile: Profile) -> dict[str, FirmwareBuild]:
    return {build.component: build for build in _trusted_builds(profile.pk)}


class FirmwareOrder(models.Model):
    """A build that one node is to get in place of its profile's. A rollout writes it."""

    node = models.OneToOneField(Node, models.CASCADE, related_name="+")
    build = models.ForeignKey(FirmwareBuild, models.PROTECT, related_name="+")
    least_bandwidth_gbs = models.FloatField(default=0, help_text="By the node's own record.")

    def __str__(self) -> str:
        return f"{self.build} for {self.node}"


class Handover(models.Model):
    """The order to give a node to a tenant. Reservations writes it and the deploy step reads it."""

    class Fault(models.TextChoices):
        CLAIMED = "claimed", "on the word of the tenant or their system"
        CONFIRMED = "confirmed", "confirmed by the BMC"

    node = models.ForeignKey(Node, models.PROTECT, related_name="handovers")
    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="+")
    reservation_id = models.UUIDField(db_index=True)
    image = models.ForeignKey(Image, models.PROTECT, related_name="+")
    ssh_keys = ArrayField(models.TextField(), default=list)
    sealed_user_data = models.TextField(blank=True)
    nonce = models.CharField(max_length=128, blank=True)
    certificate = models.OneToOneField(Certificate, models.PROTECT, null=True, related_name="+")
    exit_certificate = models.OneToOneField(
        Certificate, models.PROTECT, null=True, related_name="+"
    )
    generation = models.PositiveIntegerField(
        null=True, help_text="Which server the tenant's system was started on, if it was."
    )
    is_isolated = models.BooleanField(
        null=True, help_text="The site confirmed that it joined the tenant's network."
    )
    address = models.GenericIPAddressField(null=True, help_text="Where the tenant reaches it.")
    image_failure = models.TextField(blank=True)
    fault = models.CharField(max_length=20, choices=Fault, blank=True, help_text="What ended it.")

    def __str__(self) -> str:
        return f"{self.node} to {self.tenant}"


class DhcpAddress(models.Model):
    """A node's address on a provisioning network. It is stored so that it never moves."""

    node = models.ForeignKey(Node, models.CASCADE, related_name="+")
    address = models.GenericIPAddressField(protocol="IPv4", unique=True)

    def __str__(self) -> str:
        return f"{self.address} for {self.node}"


BOOT_TOKEN_SALT = "gpufleet.boot"


class BootQuerySet(models.QuerySet["Boot"]):
    def running(self) -> Self:
        return self.filter(ended_at=None)

    def of_service_image(self) -> Self:
        return self.filter(handover=None)


class Boot(models.Model):
    """One start of a node that gpufleet ordered. Its token speaks for that node until it ends."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    node = models.ForeignKey(Node, models.CASCADE, related_name="boots")
    operation_id = models.UUIDField()
    handover = models.ForeignKey(
        Handover, models.PROTECT, null=True, help_text="Set if it boots a tenant's disk."
    )
    started_at = models.DateTimeField()
    wall_started_at = models.DateTimeField(default=timezone.now)
    checked_in_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    agent_url = models.CharField(max_length=100, blank=True)
    hardware = models.JSONField(default=dict, help_text="What the agent found.")
    erased = models.JSONField(null=True, help_text="What this boot's erase did to each disk.")

    objects = BootQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(name="running_boots", fields=["node"], condition=models.Q(ended_at=None))
        ]
        constraints = [
            models.UniqueConstraint(
                name="one_running_service_boot",
                fields=["node"],
                condition=models.Q(ended_at=None, handover=None),
            )
        ]

    def __str__(self) -> str:
        return f"boot {self.id}"

    @property
    def token(self) -> str:
        return Signer(salt=BOOT_TOKEN_SALT).sign(str(self.id))


class BurnInResultQuerySet(models.QuerySet["BurnInResult"]):
    def latest_of_each_test(self) -> Self:
        return self.order_by("node_id", "test", "-id").distinct("node_id", "test")


class BurnInResult(models.Model):
    """One test of one burn-in. GPU serials are copied in, so a GPU's record follows it."""

    node = models.ForeignKey(Node, models.PROTECT, related_name="burn_in_results")
    operation_id = models.UUIDField()
    test = models.CharField(max_length=100)
    at = models.DateTimeField()
    verdict = models.CharField(max_length=20, choices=VERDICT_CHOICES)
    detail = models.TextField(blank=True)
    figures = models.JSONField(default=dict)
    gpu_serials = ArrayField(models.TextField(), default=list, verbose_name="GPUs tested")
    failed_gpu_serials = ArrayField(models.TextField(), default=list, verbose_name="GPUs at fault")
    output = models.TextField(blank=True)

    objects = BurnInResultQuerySet.as_manager()

    class Meta:
        verbose_name = "burn-in result"
        indexes = [
            GinIndex(name="burn_in_by_gpu", fields=["gpu_serials"]),
            models.Index(name="burn_in_by_time", fields=["node", "at"]),
        ]
        constraints = [
            models.UniqueConstraint(name="one_result_per_test", fields=["operation_id", "test"])
        ]

    def __str__(self) -> str:
        return f"{self.test} on {self.node}"


class Diagnosis(models.Model):
    """What one of the maker's tools printed on a node that is going back to the maker."""

    node = models.ForeignKey(Node, models.PROTECT, related_name="diagnoses")
    operation_id = models.UUIDField()
    tool = models.CharField(max_length=100)
    at = models.DateTimeField()
    output = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(name="one_diagnosis_per_tool", fields=["operation_id", "tool"])
        ]

    def __str__(self) -> str:
        return f"{self.tool} on {self.node}"


class PairSeat(models.Model):
    """A node's place in its pod's pair tests, for one burn-in."""

    node = models.ForeignKey(Node, models.CASCADE, related_name="+")
    operation_id = models.UUIDField(unique=True)
    taken_at = models.DateTimeField(help_text="In wall time.")
    is_cleared = models.BooleanField(default=False)
    is_lent = models.BooleanField(default=False, help_text="It is here only as a partner.")
    has_left = models.BooleanField(default=False)

    def __str__(self) -> str:
        return str(self.node)


class PairRun(models.Model):
    """An all-reduce across two nodes. It has no verdict while it runs."""

    leader = models.ForeignKey(PairSeat, models.CASCADE, related_name="+")
    partner = models.ForeignKey(PairSeat, models.CASCADE, related_name="+")
    verdict = models.CharField(max_length=20, choices=VERDICT_CHOICES, blank=True)
    detail = models.TextField(blank=True)
    figures = models.JSONField(default=dict)
    output = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.leader} with {self.partner}"

    def other_than(self, seat: PairSeat) -> PairSeat:
        return self.partner if self.leader_id == seat.pk else self.leader


class PostponementQuerySet(models.QuerySet["Postponement"]):
    def lasting(self, now: datetime) -> Self:
        return self.filter(models.Q(until=None) | models.Q(until__gt=now))

    def of_present_burn_in(self) -> Self:
        return self.filter(node__state=State.BURNIN, operation_id=models.F("node__operation_id"))


class Postponement(models.Model):
    """One owner's wish that a node start no heavy test. Lifting it leaves the others."""

    node = models.ForeignKey(Node, models.CASCADE, related_name="postponements")
    owner = models.CharField(max_length=200)
    operation_id = models.UUIDField(help_text="The node's, when this was last asked for.")
    until = models.DateTimeField(null=True, help_text="Without it, until it is lifted.")
    reason = models.TextField()
    interrupts = models.BooleanField(default=False, help_text="A test under way is stopped.")

    objects = PostponementQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(name="one_postponement_per_owner", fields=["node", "owner"])
        ]

    def __str__(self) -> str:
        return f"{self.owner}: {self.reason}"


class ClosedRow(models.Model):
    """One owner's wish that no heavy test start in a row."""

    row = models.CharField(max_length=63, blank=True, help_text="Blank: the whole site.")
    owner = models.CharField(max_length=200)
    reason = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(name="one_closure_per_owner", fields=["row", "owner"])
        ]

    def __str__(self) -> str:
        return f"{self.owner}: {self.reason}"


class Gate(models.Model):
    """One owner's wish to choose the start of every burn-in that takes time."""

    owner = models.CharField(max_length=200, unique=True)
    lapses_at = models.DateTimeField(help_text="In wall time, so that a dead owner stops nothing.")

    def __str__(self) -> str:
        return self.owner
