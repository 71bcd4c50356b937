"""The burn-in programs of the service image. They print what the real ones print."""

from dataclasses import replace

from agent.hardware import Invocation, ToolRun
from agent.pairing import Partner
from simulators.blueprint import Blueprint
from simulators.gpus import SimulatedGpus
from simulators.host_state import HostState
from simulators.tools import dcgmi, ibstat, mpi, nccl, nvidia_smi
from simulators.uptime import Uptime

LEVEL_3_SECONDS = 15 * 60
MEMTEST_SECONDS = 10 * 60
ALL_REDUCE_SECONDS = 60


class SimulatedTools:
    def __init__(
        self, blueprint: Blueprint, gpus: SimulatedGpus, state: HostState, uptime: Uptime
    ) -> None:
        self._blueprint = blueprint
        self._gpus = gpus
        self._state = state
        self._uptime = uptime

    def run(self, invocation: Invocation) -> ToolRun:
        match command := invocation.command:
            case ["dcgmi", "diag", "-r", "3", "-j"]:
                self._work(LEVEL_3_SECONDS, load=0.9)
                return dcgmi.diag(dcgmi.LEVEL_3, self._gpus)
            case ["dcgmi", "diag", "-r", "memtest", "-j"]:
                self._work(MEMTEST_SECONDS, load=0.5)
                return dcgmi.diag(["memtest"], self._gpus)
            case ["dcgmi", "diag", "-r", "targeted_power", "-p", parameter, "-j"]:
                self._work(float(parameter.removeprefix("targeted_power.test_duration=")), load=1)
                return dcgmi.diag(["targeted_power"], self._gpus)
            case ["all_reduce_perf", "-b", smallest, "-e", largest, "-f", "2", "-g", gpu_count]:
                self._work(ALL_REDUCE_SECONDS, load=0.5)
                sizes = nccl.doubling_sizes(smallest, largest)
                return nccl.within_node(self._participant(), sizes, int(gpu_count))
            case [
                "mpirun",
                *_,
                "all_reduce_perf",
                "-b",
                smallest,
                "-e",
                largest,
                "-f",
                "2",
                "-g",
                "1",
            ]:
                partner = Partner.from_environment(invocation.environment)
                sizes = nccl.doubling_sizes(smallest, largest)
                ranks = int(command[command.index("-np") + 1])
                return mpi.mpirun(self._participant(), partner, sizes, ranks)
            case ["orted"]:
                self._work(ALL_REDUCE_SECONDS, load=0.5)
                return mpi.orted(self._participant())
            case ["ibstat"]:
                return ibstat.adapters(self._blueprint, self._state.faults.infiniband_flaps)
            case ["nvidia-smi", "-q"]:
                return nvidia_smi.query(self._gpus, self._state.firmware["gpu"])
        raise FileNotFoundError(f"the simulated host cannot run `{' '.join(command)}`")

    def _participant(self) -> nccl.Participant:
        host = nccl.Participant.of(self._blueprint, self._gpus, self._state.faults.slow_link)
        is_slower = self._state.has_flaw("slower")
        return replace(host, nvlink_gbs=0.9 * host.nvlink_gbs) if is_slower else host

    def _work(self, fleet_seconds: float, load: float) -> None:
        self._gpus.set_load(load)
        try:
            self._uptime.spend(fleet_seconds)
        finally:
            self._gpus.set_load(0)
