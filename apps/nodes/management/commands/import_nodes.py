from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from apps.core import tables
from apps.core.commands import BadInput, DatabaseCommand, read_file
from apps.nodes.importing import import_nodes, summarise
from apps.nodes.inventory import read_inventory


class Command(DatabaseCommand):
    help = "Adds or updates nodes from an inventory table (CSV, TSV or xlsx)."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="say what would change")
        parser.add_argument(
            "--keep-places", action="store_true", help="leave known nodes in their pods and racks"
        )
        parser.add_argument("--json", action="store_true", help="print one JSON document")

    def handle(
        self, *, file: Path, dry_run: bool, keep_places: bool, json: bool, **options: Any
    ) -> None:
        try:
            entries = read_inventory(read_file(file, limit_bytes=tables.MAX_BYTES))
            changes = import_nodes(
                entries,
                actor="import_nodes",
                ca_folder=file.parent,
                dry_run=dry_run,
                keep_places=keep_places,
            )
        except tables.BadTable as error:
            raise BadInput(f"Nothing was imported from {file}.\n{error}") from error
        if json:
            self.print_json({"dry_run": dry_run, "nodes": [asdict(each) for each in changes]})
            return
        for change in changes:
            if change.columns:
                self.stdout.write(f"{change.name}: {', '.join(change.columns)}")
        self.stdout.write(f"{'Dry run, nothing saved: ' if dry_run else ''}{summarise(changes)}.")
