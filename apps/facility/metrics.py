"""The present readings, for Prometheus. What is unknown is absent."""

from collections.abc import Iterator, Mapping

from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from apps.facility import measurements, readings

JOULES_PER_KWH = 3_600_000
ROW_GAUGES = {
    "it_watts": "The draw of a row's servers.",
    "cooling_watts": "The heat that a row's cooling can remove.",
    "inlet_celsius": "A row's hottest inlet.",
    "max_inlet_celsius": "The limit on a row's inlet.",
}
SITE_GAUGES = {
    "it_watts": "The draw of all servers.",
    "total_watts": "The draw of the whole site.",
    "pue": "The site's draw over that of its servers.",
    "outside_celsius": "The outside air, by the site's sensor.",
}


class Facility(Collector):
    def collect(self) -> Iterator[Metric]:
        taken = measurements.take()
        rows, site = readings.rows(taken), readings.site(taken)
        for name, meaning in ROW_GAUGES.items():
            yield _of_rows(name, meaning, {row: getattr(now, name) for row, now in rows.items()})
        closed = {row: int(bool(now.closed_because)) for row, now in rows.items()}
        yield _of_rows("closed", "1 while a row takes no new bookings.", closed)
        for name, meaning in SITE_GAUGES.items():
            yield _of_site(name, meaning, getattr(site, name))
        for name, kwh in {"it_meter": site.it_kwh, "main_meter": site.total_kwh}.items():
            joules = None if kwh is None else kwh * JOULES_PER_KWH
            yield _of_site(f"{name}_joules_total", "What that meter shows.", joules)


def _of_rows(name: str, meaning: str, values: Mapping[str, float | None]) -> Metric:
    metric = Metric(f"gpufleet_row_{name}", meaning, "gauge")
    for row, value in values.items():
        if value is not None:
            metric.add_sample(metric.name, {"row": row}, value)
    return metric


def _of_site(name: str, meaning: str, value: float | None) -> Metric:
    kind = "counter" if name.endswith("_total") else "gauge"
    metric = Metric(f"gpufleet_site_{name}".removesuffix("_total"), meaning, kind)
    if value is not None:
        metric.add_sample(f"gpufleet_site_{name}", {}, value)
    return metric
