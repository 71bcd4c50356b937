"""What `ibnetdiscover` prints: a record for each switch and adapter, and a line for each link."""

import re
from collections import Counter
from collections.abc import Mapping

from apps.fabric.reading.fabric import NAME, BadFabric, Cable, Fabric, natural, numbered_lines

RECORD = re.compile(r'(?:Switch|Ca|Rt)\s+\d+\s+"(?P<id>[SHR]-\w{1,32})"(?P<rest>.*)')
LINK = re.compile(
    r'\[(?P<port>\d{1,3})\][^"]*+"(?P<id>[SHR]-\w{1,32})"\[(?P<far_port>\d{1,3})\](?P<rest>.*)'
)
MANAGED_SWITCH = re.compile(r"MF0;([^:]+):.*")
# A host writes "HOSTNAME ADAPTER" into its adapters once it has booted. Until then they describe
# themselves, as in "MT4129 ConnectX7   Mellanox Technologies".
NAMED_ADAPTER = re.compile(
    rf"(?!MT\d+ Connect)(?P<host>{NAME.pattern})(?:\s+(?P<adapter>[\w.:/-]{{1,64}}))?"
)


def read_ibnetdiscover(text: str) -> Fabric:
    descriptions, records, links = _scan(text)
    switches = _switch_names({k: v for k, v in descriptions.items() if k.startswith("S-")})
    if not switches:
        raise BadFabric(
            "It shows no switch, so the port that ibnetdiscover started from has no link. "
            "Run it on a connected host, or choose another adapter with -C."
        )
    cables, nameless = [], set()
    for adapter, port, switch in links:
        description = descriptions[adapter]
        if named := NAMED_ADAPTER.fullmatch(description):
            label = (named["adapter"] or "") + (f"/{port}" if port != "1" else "")
            cables.append(Cable(named["host"], switches[switch], label))
        elif "Aggregation Node" not in description:
            nameless.add(adapter)
    # The adapters' records come last, and repeat what the switches' records say.
    has_reached_adapters = any(each.startswith("H-") for each in records)
    return Fabric(
        "ibnetdiscover",
        sorted(switches.values(), key=natural),
        sorted(cables),
        nameless_adapters=len(nameless),
        is_cut_short=not (has_reached_adapters and switches.keys() <= records),
    )


def _scan(text: str) -> tuple[dict[str, str], set[str], set[tuple[str, str, str]]]:
    """Descriptions by id, the ids that have a record, and (adapter, its port, switch) links."""
    descriptions: dict[str, str] = {}
    records, links = set(), set()
    here = ""
    for number, padded in numbered_lines(text):
        line = padded.strip()
        if found := RECORD.match(line):
            here = found["id"]
            records.add(here)
        elif here and (found := LINK.match(line)):
            there = found["id"]
            if (here[0], there[0]) == ("S", "H"):
                links.add((there, found["far_port"], here))
            elif (here[0], there[0]) == ("H", "S"):
                links.add((here, found["port"], there))
        elif re.match(r"\[\d|(Switch|Ca)\s+\d", line):
            raise BadFabric(f"Line {number} is not as ibnetdiscover prints it. Is it cut short?")
        if found and not descriptions.get(found["id"]):
            descriptions[found["id"]] = found["rest"].partition('"')[2].rpartition('"')[0].strip()
    return descriptions, records, links


def _switch_names(descriptions: Mapping[str, str]) -> dict[str, str]:
    """Unmanaged switches all carry their maker's name, so they go by their GUIDs."""
    names = {
        guid: managed[1] if (managed := MANAGED_SWITCH.fullmatch(description)) else description
        for guid, description in descriptions.items()
    }
    uses = Counter(names.values())
    return {
        guid: name if uses[name] == 1 and NAME.fullmatch(name) else guid
        for guid, name in names.items()
    }
