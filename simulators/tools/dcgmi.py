"""`dcgmi diag -j`, in the form of DCGM 4."""

import json
from collections.abc import Sequence
from typing import Any

from agent.hardware import Gpu, ToolRun
from simulators.gpu_firmware import DRIVER_VERSION
from simulators.gpus import SimulatedGpus

LEVEL_3 = ("memory", "diagnostic", "nvbandwidth", "pcie", "targeted_stress", "targeted_power")
_CATEGORIES = {
    "Deployment": ["software"],
    "Hardware": ["memory", "diagnostic", "nvbandwidth"],
    "Integration": ["pcie"],
    "Stress": ["targeted_stress", "targeted_power", "memtest"],
}
_FULL_LOAD_TESTS = ("diagnostic", "targeted_stress", "targeted_power")
_MEMORY_TESTS = ("memory", "memtest")
_GPU_GROUP = {"entity_group": "GPU", "entity_group_id": 1}
_H100_DEVICE_ID = "2330"
# From dcgm_errors.h: DCGM_FR_XID_ERROR and DCGM_FR_DBE_VIOLATION, with their classes.
_XID_ERROR = {"error_category": 5, "error_id": 101, "error_severity": 4}
_DOUBLE_BIT_ERROR = {"error_category": 10, "error_id": 103, "error_severity": 2}
# DCGM_FR_ROW_REMAP_FAILURE, DCGM_FR_NVLINK_ERROR_THRESHOLD and DCGM_FR_TEMP_VIOLATION.
_ROW_REMAP_ERROR = {"error_category": 10, "error_id": 80, "error_severity": 2}
_NVLINK_ERROR = {"error_category": 11, "error_id": 13, "error_severity": 1}
_HEAT_ERROR = {"error_category": 9, "error_id": 42, "error_severity": 1}
_EXIT_TEST_FAILED = 226  # DCGM_ST_NVVS_ERROR, which is -30.


def diag(tests: Sequence[str], gpus: SimulatedGpus) -> ToolRun:
    """The software checks run first, whatever was asked for."""
    reports = {name: _test(name, gpus) for name in ("software", *tests)}
    categories = [
        {"category": category, "tests": ran}
        for category, names in _CATEGORIES.items()
        if (ran := [reports[name] for name in names if name in reports])
    ]
    entities = [
        {"device_id": _H100_DEVICE_ID, "entity_id": gpu.index, "serial_num": gpu.serial}
        for gpu in gpus.installed
    ]
    document = {
        "DCGM Diagnostic": {"test_categories": categories},
        "entity_groups": [{"entities": entities, **_GPU_GROUP}],
        "metadata": {"Driver Version Detected": DRIVER_VERSION, "version": "4.2.3"},
    }
    failed = any(report["test_summary"]["status"] == "Fail" for report in reports.values())
    return ToolRun(_EXIT_TEST_FAILED if failed else 0, json.dumps(document, indent="\t") + "\n")


def _test(name: str, gpus: SimulatedGpus) -> dict[str, Any]:
    results = [_result(gpu, _warning(name, gpu, gpus)) for gpu in gpus.installed]
    status = "Fail" if any(result["status"] == "Fail" for result in results) else "Pass"
    return {"name": name, "results": results, "test_summary": {"status": status}}


def _result(gpu: Gpu, warning: dict[str, Any] | None) -> dict[str, Any]:
    outcome = {"status": "Fail", "warnings": [warning]} if warning else {"status": "Pass"}
    return {**_GPU_GROUP, "entity_id": gpu.index, **outcome}


def _warning(test: str, gpu: Gpu, gpus: SimulatedGpus) -> dict[str, Any] | None:
    if test != "software" and (code := gpus.fatal_xid(gpu)):
        return {**_XID_ERROR, "warning": f"Detected XID {code} for GPU {gpu.index}"}
    if test in _FULL_LOAD_TESTS and gpus.fails_under_load(gpu):
        return {**_DOUBLE_BIT_ERROR, "warning": f"A double-bit ECC error hit GPU {gpu.index}"}
    for broken, tests, error, text in (
        (gpus.faults.uncorrectable_ecc, _MEMORY_TESTS, _DOUBLE_BIT_ERROR, "a double-bit ECC error"),
        (gpus.faults.row_remap_failure, _MEMORY_TESTS, _ROW_REMAP_ERROR, "a row remap failure"),
        (gpus.faults.nvlink_errors, ("pcie",), _NVLINK_ERROR, "too many NVLink errors"),
        (gpus.faults.overheats, _FULL_LOAD_TESTS, _HEAT_ERROR, "too high a temperature"),
    ):
        if gpu.index in broken and test in tests:
            return {**error, "warning": f"GPU {gpu.index} had {text}"}
    return None
