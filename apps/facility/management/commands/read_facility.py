from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser

from apps.core.commands import BadInput, DatabaseCommand, NegativeAnswer
from apps.facility.models import Equipment, Row
from apps.facility.survey import survey
from apps.nodes.models import Rack


class Command(DatabaseCommand):
    help = "Reads every point of the register map once, and shows the values."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("names", nargs="*", metavar="EQUIPMENT", help="all of it, if left out")
        parser.add_argument("--json", action="store_true")

    def handle(self, *, names: list[str], json: bool, **options: Any) -> None:
        chosen = Equipment.objects.filter(name__in=names) if names else Equipment.objects.all()
        if unknown := sorted(set(names) - {each.name for each in chosen}):
            raise BadInput(f"There is no equipment called {', '.join(unknown)}.")
        lines = survey(chosen)
        if json:
            self.print_json({"points": [asdict(line) for line in lines]})
        else:
            self.stdout.write("\n".join(map(str, lines)))
        for row in Row.objects.exclude(name__in=Rack.objects.values("row")):
            self.stderr.write(f"No rack of the inventory is in {row}, so it limits no booking.")
        if not lines:
            raise NegativeAnswer("No point is mapped. Add some in the admin, or in a catalogue.")
        if missing := sum(line.value is None for line in lines):
            raise NegativeAnswer(f"{missing} of {len(lines)} points are unknown.")
