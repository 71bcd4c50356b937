from gpufleet.bench.provisioning import provision_all
from gpufleet.bench.registry import Benchmark
from gpufleet.bench.workbench import Workbench
from gpufleet.drills.report import Figure

TARGETS_SECONDS = {128: 33}
METHOD = (
    "Every node of a bare hall of instant hardware goes through discovery, firmware, two network "
    "boots, burn-in with pair tests, the erase of four disks, and attestation of its TPM and eight "
    "GPUs. One node in eight has an old BIOS and is flashed. Wall time runs from the request until "
    "a poll finds no node on its way. The simulator and Prometheus share the machine."
)


def measure(bench: Workbench) -> None:
    with bench.bare_hall(bench.nodes) as (stage, state):
        cost = provision_all(stage, state)
        flashed = sum(stage.truth(name)["flashes"] > 0 for name in stage.nodes())
    by_size = sorted(cost.cpu_seconds.items(), key=lambda each: -each[1])
    bench.report.figures += [
        Figure("to available", cost.seconds, "s", TARGETS_SECONDS.get(bench.nodes)),
        Figure("nodes flashed", flashed),
        *(Figure(f"CPU of {process}", seconds, "s") for process, seconds in by_size),
    ]


BENCHMARK = Benchmark("provision", METHOD, measure)
