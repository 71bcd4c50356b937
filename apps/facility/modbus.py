"""Reads equipment over Modbus TCP. Nothing here touches the database, or writes a register."""

import math
import socket
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime

from django.utils import timezone
from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

from apps.facility import registers
from apps.facility.models import Equipment, Point
from apps.facility.quantities import DIMENSIONS
from apps.facility.registers import Table

TIMEOUT_SECONDS = 3
MOST_REGISTERS = 125
"""In one request, by the protocol."""
REFUSALS = {1: "illegal function", 2: "illegal data address", 3: "illegal data value"}
FAILURES = {
    4: "it reports a failure of its own",
    6: "it is busy",
    10: "the gateway has no path to that unit",
    11: "the gateway gets no answer from that unit",
}

Answer = float | str
"""A number in the unit that gpufleet keeps, or why there is none."""


@dataclass(frozen=True)
class Call:
    equipment: Equipment
    wall_at: datetime
    answers: dict[Point, Answer] = field(default_factory=dict)
    problem: str = ""


class NoAnswer(Exception):
    pass


def call_each(equipment: Sequence[Equipment]) -> Iterator[Call]:
    """All at once, and each as soon as it ends. Their points must have been prefetched."""
    with ThreadPoolExecutor(len(equipment) or 1, "modbus") as threads:
        calls = [threads.submit(_call, each, list(each.points.all())) for each in equipment]
        yield from (each.result() for each in as_completed(calls))


def batches(points: Iterable[Point]) -> list[list[Point]]:
    """Only points that touch share a request, for a device may refuse the registers in a gap."""
    found: list[list[Point]] = []
    for point in sorted(points, key=lambda each: (each.table, each.address)):
        batch = found[-1] if found and found[-1][0].table == point.table else None
        if (
            batch
            and point.address <= max(each.end for each in batch)
            and point.end - batch[0].address <= MOST_REGISTERS
        ):
            batch.append(point)
        else:
            found.append([point])
    return found


def interpret(point: Point, words: Sequence[int]) -> Answer:
    content, dimension = registers.join(words, point.word_order), DIMENSIONS[point.quantity]
    number = round(registers.unpack(content, point.data_type) * point.scale, 9)
    sentinel = point.not_available and registers.pack_text(point.not_available, point.data_type)
    if content == sentinel or not math.isfinite(number):
        return "it holds no value"
    value = round(dimension.conversions[point.unit](number), 3)
    if (
        not dimension.lowest <= value <= dimension.highest
        or (point.lowest is not None and number < point.lowest)
        or (point.highest is not None and number > point.highest)
    ):
        return f"{number:g} {point.unit} is implausible"
    return value


def _call(equipment: Equipment, points: list[Point]) -> Call:
    began, answers = timezone.now(), {}
    try:
        with closing(_connect(equipment)) as client:
            for batch in batches(points):
                answers.update(_read(client, equipment.unit_id, batch))
    except (OSError, UnicodeError, NoAnswer) as error:
        problem = getattr(error, "strerror", None) or str(error)
    except ModbusException:
        problem = f"no Modbus answer within {TIMEOUT_SECONDS} s"
    else:
        return Call(equipment, began, answers)
    return Call(equipment, began, problem=problem)


def _connect(equipment: Equipment) -> ModbusTcpClient:
    client = ModbusTcpClient(
        equipment.host, port=equipment.port, timeout=TIMEOUT_SECONDS, retries=0
    )
    # The client's own `connect` keeps the cause of a failure to itself.
    client.socket = socket.create_connection((equipment.host, equipment.port), TIMEOUT_SECONDS)
    return client


def _read(client: ModbusTcpClient, unit_id: int, batch: list[Point]) -> dict[Point, Answer]:
    start, end = batch[0].address, max(point.end for point in batch)
    is_input = batch[0].table == Table.INPUT
    request = client.read_input_registers if is_input else client.read_holding_registers
    reply = request(start, count=end - start, device_id=unit_id)
    if not reply.isError():
        if len(words := reply.registers) != end - start:
            raise NoAnswer(f"it sent {len(words)} registers for {end - start}")
        return {p: interpret(p, words[p.address - start : p.end - start]) for p in batch}
    code = reply.exception_code
    if code not in REFUSALS:
        raise NoAnswer(FAILURES.get(code, f"Modbus exception {code}"))
    if len(batch) == 1:
        return {batch[0]: f"refused: {REFUSALS[code]}"}
    # One wrong address must not cost its neighbours their values.
    return {point: _read(client, unit_id, [point])[point] for point in batch}
