"""A powered host: firmware picks a boot device, and the real agent starts on simulated parts."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from http.client import HTTPResponse
from pathlib import Path
from urllib.request import Request

from agent.attestation import Tpm
from agent.hardware import Hardware
from agent.kernel_log import Kind, Severity, severity
from agent.node import Agent, Mode, Settings
from agent.uplink import Uplink, direct_network
from simulators.blueprint import Blueprint
from simulators.clock import Clock
from simulators.disks import SECTOR_BYTES, FileDisk
from simulators.gpu_events import SimulatedGpuEvents
from simulators.gpus import Inlet, SimulatedGpus
from simulators.host_state import HostState, RunningSystem
from simulators.kernel_log import FileKernelLog, xid_line
from simulators.links import SimulatedLinks
from simulators.machine import GpuModule
from simulators.measured_boot import implant_measurement, measure_boot
from simulators.network_boot import network_boot
from simulators.tampered_tpm import TamperedTpm
from simulators.tools import SimulatedTools, ibstat
from simulators.tpm import SoftwareTpm
from simulators.uptime import Uptime

BOOT_SECONDS = 180
TENANT_LOAD = 0.75
IMPLANT = b"code that a tenant left in the firmware"
KERNEL_IMPLANT = b"code that was slipped into the service image"


@dataclass(frozen=True)
class Site:
    """What the hosts of a hall share."""

    clock: Clock
    control_url: str
    # A hall may resume with the control plane on a new port. Running agents follow it there.
    former_control_urls: Sequence[str] = ()


class Boot:
    """Lives from power-on to power-off, as does everything in its `memory` directory."""

    def __init__(
        self,
        blueprint: Blueprint,
        state: HostState,
        site: Site,
        modules: Sequence[GpuModule],
        disk_paths: Sequence[Path],
        memory: Path,
        inlet: Inlet,
    ) -> None:
        memory.mkdir(parents=True, exist_ok=True)
        self._blueprint = blueprint
        self._state = state
        self._site = site
        self._memory = memory
        self._uptime = Uptime(site.clock)
        self._disks = [
            FileDisk(disk_paths[position], serial, position, state, self._uptime)
            for position, serial in enumerate(blueprint.disk_serials)
        ]
        self.gpus = SimulatedGpus(blueprint, modules, state, inlet)
        self.kernel_log = FileKernelLog(memory / "kernel.log")
        self.agent: Agent | None = None
        self._gpu_events = SimulatedGpuEvents()
        self._new_agent: Callable[[], Agent] | None = None

    def find_system(self) -> RunningSystem | None:
        """Blocks while the firmware runs. None if nothing boots."""
        devices: list[Callable[[], RunningSystem | None]] = [self._from_disk, self._from_network]
        if self._state.network_first:
            devices.reverse()
        self._uptime.spend(BOOT_SECONDS)
        return next((system for device in devices if (system := device())), None)

    def run(self, system: RunningSystem) -> None:
        blueprint, mode = self._blueprint, Mode(system.mode)
        if mode is Mode.REPORT_ONLY:
            self.gpus.set_load(TENANT_LOAD)
        settings = Settings(
            mode=mode,
            hostname=system.hostname,
            address=blueprint.host_address,
            port=blueprint.port,
            boot_id=system.boot_id,
            state_dir=self._memory / "agent",
        )
        hardware = Hardware(
            gpus=self.gpus,
            gpu_events=self._gpu_events,
            links=SimulatedLinks(self._state),
            kernel_log=self.kernel_log,
            disks=[disk for n, disk in enumerate(self._disks) if n not in system.hidden_disks],
            ports=ibstat.ports(blueprint),
            tools=SimulatedTools(blueprint, self.gpus, self._state, self._uptime),
            tpm=self._tpm(system),
        )
        moved = system.url.rstrip("/") in self._site.former_control_urls
        uplink = Uplink(self._site.control_url if moved else system.url, system.token, self._send)
        self._new_agent = partial(Agent, settings, hardware, uplink)
        self.notice_faults()

    def notice_faults(self) -> None:
        self.gpus.notice_faults()
        if self._state.faults.agent_stopped:
            agent, self.agent = self.agent, None
            if agent:
                agent.stop()
        elif self._new_agent and not self.agent:
            self.agent = self._new_agent()
            self.agent.start()

    def raise_xid(self, code: int, pci: str, logged: bool = True) -> None:
        line = xid_line(code, pci)
        if severity(Kind.XID, code, line) is Severity.FATAL:
            self._state.faults.fatal_xids.setdefault(pci, code)
        if logged:
            self.kernel_log.write(line)
        self._gpu_events.announce(code, pci)

    def load_driver(self) -> None:
        for pci, code in self._state.faults.xid_at_boot.items():
            self.raise_xid(code, pci)

    def end(self) -> None:
        if self.agent:
            self.agent.stop()
        self.gpus.notice_faults()
        self._uptime.end()

    def _tpm(self, system: RunningSystem) -> Tpm:
        image = (self._memory / "boot-image").read_bytes()
        loaded = image + KERNEL_IMPLANT if system.kernel_implant else image
        own = _measured(self._blueprint, system, loaded, IMPLANT if system.implant else None)
        # The accomplice need not be running: this is its TPM after a clean boot of our software.
        neighbour = replace(self._blueprint, number=self._blueprint.number + 1)
        hidden = implant_measurement(IMPLANT).record if system.edits_event_log else b""
        return TamperedTpm(own, lambda: _measured(neighbour, system, image), self._state, hidden)

    def _from_network(self) -> RunningSystem | None:
        if self._state.attachment.tenant:
            return None  # A tenant's network has no boot server.
        image = network_boot(self._site.control_url, self._blueprint.mac, self._uptime)
        if image is None:
            return None
        return self._load(image.content, Mode.SERVICE, self._blueprint.name, image.url, image.token)

    def _from_disk(self) -> RunningSystem | None:
        installed = self._disks[0].installed_system()
        if installed is None:
            return None
        for disk in self._disks:
            disk.write_tenant_data()
        loader = self._disks[0].read(0, SECTOR_BYTES)
        url, token = installed.report_url, installed.report_token
        return self._load(loader, Mode.REPORT_ONLY, installed.hostname, url, token)

    def _load(self, image: bytes, mode: Mode, hostname: str, url: str, token: str) -> RunningSystem:
        with self._uptime.powered():
            (self._memory / "boot-image").write_bytes(image)
        faults = self._state.faults
        return RunningSystem(
            mode=mode,
            boot_id=uuid.uuid4().hex,
            hostname=hostname,
            url=url,
            token=token,
            bios_version=self._state.firmware["bios"],
            implant=faults.firmware_implant
            or self._state.flaws.get("bios") == "unexpected_measurements",
            kernel_implant=faults.kernel_implant and mode is Mode.SERVICE,
            edits_event_log=faults.edits_event_log,
            hidden_disks=tuple(faults.skips_disk),
        )

    def _send(self, request: Request) -> HTTPResponse:
        if self._state.faults.agent_push_down and request.selector.endswith("/agent/faults/"):
            raise ConnectionRefusedError("the path for fault reports is down")
        return direct_network(request)


def _measured(
    blueprint: Blueprint, system: RunningSystem, image: bytes, implant: bytes | None = None
) -> SoftwareTpm:
    tpm = SoftwareTpm(blueprint.tpm_seed)
    measure_boot(
        tpm,
        model=blueprint.model,
        bios_version=system.bios_version,
        boot_image=image,
        implant=implant,
    )
    return tpm
