"""Small files in the forms that the services publish."""

import json
from datetime import UTC, date, datetime, timedelta

from apps.core.models import Clock
from apps.feeds.series import DAY, SWEDEN, midnight

ENTSOE_HEADER = '"MTU (CET/CEST)","Day-ahead Price [EUR/MWh]","Currency","BZN|SE3"\n'


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def stop_clock_at(moment):
    Clock.load()
    Clock.objects.update(fleet_anchor=moment, speed=0)


def starts_on(day, minutes):
    step, start = timedelta(minutes=minutes), midnight(day)
    return [start + n * step for n in range((midnight(day + DAY) - start) // step)]


def elpriset(*days, minutes=60):
    """The price in EUR/MWh is the day of the month times 100, plus the Swedish hour."""
    entries = []
    for day in days:
        for start in starts_on(date.fromisoformat(str(day)), minutes):
            local = start.astimezone(SWEDEN)
            end = (start + timedelta(minutes=minutes)).astimezone(SWEDEN)
            price = (local.day * 100 + local.hour) / 1000
            entries.append(
                {
                    "SEK_per_kWh": price * 11,
                    "EUR_per_kWh": price,
                    "EXR": 11,
                    "time_start": local.isoformat(),
                    "time_end": end.isoformat(),
                }
            )
    return json.dumps(entries).encode()


def nord_pool(prices, **document):
    entry = {"deliveryStart": "2024-11-05T00:00:00Z", "deliveryEnd": "2024-11-05T01:00:00Z"}
    entries = [entry | {"entryPerArea": prices}]
    return json.dumps({"currency": "EUR", "multiAreaEntries": entries} | document).encode()


def forecast(start, degrees, hours=1):
    times = (start + timedelta(hours=n * hours) for n in range(len(degrees)))
    entries = [
        {"time": f"{time:%Y-%m-%dT%H:%M:%SZ}", "data": {"air_temperature": celsius}}
        for time, celsius in zip(times, degrees, strict=True)
    ]
    return json.dumps({"timeSeries": entries}).encode()
