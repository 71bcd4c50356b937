"""What a host has from power-on to power-off, whatever runs on it: GPUs, and their driver's log."""

from collections.abc import Sequence
from pathlib import Path

from agent.kernel_log import Kind, Severity, severity
from agent.node import Agent
from simulators.blueprint import Blueprint
from simulators.clock import Clock
from simulators.gpu_events import SimulatedGpuEvents
from simulators.gpus import Inlet, SimulatedGpus
from simulators.host_state import HostState
from simulators.kernel_log import FileKernelLog, xid_line
from simulators.machine import GpuModule
from simulators.tools import SimulatedTools
from simulators.uptime import Uptime

TENANT_LOAD = 0.75


class Powered:
    """Everything in its `memory` directory ends with it."""

    def __init__(
        self,
        blueprint: Blueprint,
        state: HostState,
        clock: Clock,
        modules: Sequence[GpuModule],
        memory: Path,
        inlet: Inlet,
    ) -> None:
        memory.mkdir(parents=True, exist_ok=True)
        self._blueprint = blueprint
        self._state = state
        self._uptime = Uptime(clock)
        self.gpus = SimulatedGpus(blueprint, modules, state, inlet)
        self.gpu_events = SimulatedGpuEvents()
        self.kernel_log = FileKernelLog(memory / "kernel.log")
        self.tools = SimulatedTools(blueprint, self.gpus, state, self._uptime)
        self.agent: Agent | None = None  # If one runs in this process.

    def notice_faults(self) -> None:
        self.gpus.notice_faults()

    def raise_xid(self, code: int, pci: str, logged: bool = True) -> None:
        line = xid_line(code, pci)
        if severity(Kind.XID, code, line) is Severity.FATAL:
            self._state.faults.fatal_xids.setdefault(pci, code)
        if logged:
            self.kernel_log.write(line)
        self.gpu_events.announce(code, pci)

    def load_driver(self) -> None:
        for pci, code in self._state.faults.xid_at_boot.items():
            self.raise_xid(code, pci)

    def end(self) -> None:
        if self.agent:
            self.agent.stop()
        self.gpus.notice_faults()
        self._uptime.end()
