"""One simulated server: the Machine that its BMC controls, and the port of its agent."""

import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from agent.http import Request, Response
from agent.node import Mode
from simulators.blueprint import DISKS, GPU_SLOTS, PEAK_WATTS, Blueprint
from simulators.boot import Boot, Site
from simulators.disks import holds_tenant_data
from simulators.firmware import Firmware
from simulators.gpus import FULL_WATTS
from simulators.host_state import Attachment, Faults, HostState
from simulators.machine import BadFirmwareImage, BootDevice, GpuModule
from simulators.network_boot import ToldToPowerOff
from simulators.uptime import PowerLost

FLASH_SECONDS = 300
STANDBY_WATTS = 40
# The rest of the server: processors, switches and fans.
CHASSIS_IDLE_WATTS = 1390
CHASSIS_PEAK_WATTS = PEAK_WATTS - len(GPU_SLOTS) * FULL_WATTS


class HostIsOff(Exception):
    pass


class Host:
    def __init__(self, blueprint: Blueprint, site: Site, directory: Path) -> None:
        self.blueprint = blueprint
        self.name, self.serial, self.mac = blueprint.name, blueprint.serial, blueprint.mac
        self._modules = [GpuModule(gpu.model, gpu.serial) for gpu in blueprint.gpus]
        self._site = site
        self._state_file = directory / "state.json"
        self._memory = directory / "memory"
        self._disk_paths = [directory / f"nvme{position}n1" for position in range(DISKS)]
        self._lock = threading.Lock()
        self._state = HostState.load(self._state_file) or HostState(
            firmware=blueprint.firmware_as_delivered
        )
        self._boot: Boot | None = None
        for module in self._modules:
            limits_watts = self._state.gpu_limits_watts
            module.power_limit_watts = limits_watts.get(module.serial, module.power_limit_watts)

    @property
    def gpus(self) -> list[GpuModule]:
        faults, modules = self._state.faults, list(self._modules)
        for index in faults.gpu_swapped:
            serial = self.blueprint.gpu(index, swapped=True).serial
            modules[index] = replace(modules[index], serial=serial)
        return modules[:-1] if faults.missing_gpu else modules

    @property
    def firmware(self) -> Mapping[str, str]:
        return dict(self._state.firmware)

    @property
    def powered(self) -> bool:
        return self._state.powered

    @property
    def power_watts(self) -> float:
        if not (boot := self._boot):
            return STANDBY_WATTS
        chassis = CHASSIS_IDLE_WATTS + boot.gpus.load * (CHASSIS_PEAK_WATTS - CHASSIS_IDLE_WATTS)
        return chassis + sum(map(boot.gpus.watts, boot.gpus.installed))

    @property
    def critical(self) -> bool:
        return self._state.faults.seen_by_the_bmc

    @property
    def bmc_down(self) -> bool:
        return self._state.faults.bmc_down

    @property
    def bmc_hangs(self) -> bool:
        return self._state.faults.bmc_hangs

    @property
    def host_access_to_bmc(self) -> bool:
        return self._state.host_access_to_bmc

    @property
    def network_down(self) -> bool:
        return self._state.faults.network_down

    @property
    def tenant_network(self) -> str | None:
        return self._state.attachment.tenant

    @property
    def implant(self) -> bool:
        return self._state.faults.firmware_implant or self._state.faults.kernel_implant

    @property
    def flashes(self) -> int:
        return self._state.flashes

    @property
    def resets(self) -> int:
        """Power commands received, whether or not they changed anything."""
        return self._state.resets

    @property
    def tenant_data(self) -> bool:
        return any(map(holds_tenant_data, self._disk_paths))

    @property
    def rented(self) -> bool:
        system = self._state.system
        return system is not None and system.mode == Mode.REPORT_ONLY

    def gpu_celsius(self, index: int) -> int | None:
        """None unless a running system can see that GPU."""
        if not (boot := self._boot) or not self._state.system:
            return None
        return next(
            (boot.gpus.celsius(g) for g in boot.gpus.on_the_bus() if g.index == index), None
        )

    def resume(self) -> None:
        """Carries on where the last simulator stopped. A boot under way starts over."""
        with self._lock:
            if self._state.powered:
                self._start()

    def power_on(self, boot: BootDevice | None) -> None:
        with self._changing() as state:
            state.resets += 1
            if not state.powered:
                state.powered, state.network_first = True, boot is BootDevice.NETWORK
                shutil.rmtree(self._memory, ignore_errors=True)
                self._start()

    def power_off(self) -> None:
        with self._changing() as state:
            state.resets += 1
            self._stop()

    def allow_host_access_to_bmc(self, allowed: bool) -> None:
        with self._changing() as state:
            state.host_access_to_bmc = allowed

    def limit_gpu_power(self, index: int, watts: int) -> None:
        module = self._modules[index]
        with self._changing() as state:
            module.power_limit_watts = state.gpu_limits_watts[module.serial] = watts

    def flash(self, image: bytes) -> None:
        firmware = Firmware.from_bytes(image)
        if firmware.model != self.blueprint.model:
            raise BadFirmwareImage(f"It is for a {firmware.model}, not a {self.blueprint.model}.")
        flashed = threading.Event()
        self._site.clock.call_later(FLASH_SECONDS, flashed.set)
        flashed.wait()
        with self._changing() as state:
            state.firmware[firmware.component] = firmware.version
            state.flashes += 1

    def attach(self, attachment: Attachment) -> bool:
        """False if a later order has overtaken this one."""
        with self._changing() as state:
            if attachment.ordered_at >= state.attachment.ordered_at:
                state.attachment = attachment
            return state.attachment == attachment

    def serve_agent(self, request: Request) -> Response:
        boot = self._boot
        if not boot or not boot.agent:
            raise ConnectionRefusedError(f"No agent is running on {self.name}.")
        response = boot.agent(request)
        if boot is not self._boot:
            raise ConnectionResetError(f"{self.name} lost power.")
        return response

    @contextmanager
    def faults(self) -> Iterator[Faults]:
        """Changes made to them in this block are saved."""
        with self._changing() as state:
            yield state.faults
            if self._boot:
                self._boot.notice_faults()

    def clear_faults(self) -> None:
        with self.faults():
            self._state.faults = Faults()

    def log(self, message: str) -> None:
        with self._lock:
            self._running().kernel_log.write(message)

    def raise_xid(self, code: int, gpu: int, logged: bool = True) -> None:
        with self._changing():
            self._running().raise_xid(code, GPU_SLOTS[gpu], logged)

    def raise_xid_at_every_boot(self, code: int, gpu: int) -> None:
        with self._changing() as state:
            state.faults.xid_at_boot[GPU_SLOTS[gpu]] = code
            if state.system:
                self._running().raise_xid(code, GPU_SLOTS[gpu])

    @contextmanager
    def _changing(self) -> Iterator[HostState]:
        with self._lock:
            yield self._state
            self._state.save(self._state_file)

    def _running(self) -> Boot:
        if not self._boot:
            raise HostIsOff(f"{self.name} is powered off, so it has no kernel log. Power it on.")
        return self._boot

    def _start(self) -> None:
        self._boot = Boot(
            self.blueprint, self._state, self._site, self._modules, self._disk_paths, self._memory
        )
        if self._state.system:
            self._boot.run(self._state.system)
        else:
            threading.Thread(target=self._start_up, args=[self._boot], daemon=True).start()

    def _stop(self) -> None:
        self._state.faults.power_off()
        if self._boot:
            self._boot.end()
        self._boot, self._state.system, self._state.powered = None, None, False

    def _start_up(self, boot: Boot) -> None:
        try:
            system = boot.find_system()
        except PowerLost:
            return
        except ToldToPowerOff:
            with self._changing():
                if boot is self._boot:
                    self._stop()
            return
        with self._lock:
            if system and boot is self._boot:
                # Saved first: once the agent has checked in, a restart must bring back this boot.
                self._state.system = system
                boot.load_driver()
                self._state.save(self._state_file)
                boot.run(system)
