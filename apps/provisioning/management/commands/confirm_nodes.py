from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.db import connection

from apps.core.commands import BadInput, DatabaseCommand, NegativeAnswer
from apps.nodes.models import Node
from apps.provisioning import unconfirmed

ACTOR = "confirm_nodes"
AT_ONCE = 8


class Command(DatabaseCommand):
    help = (
        "Puts nodes back to work after a restore. "
        "Alone, it confirms those that prove that they are as the backup left them."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        word = parser.add_mutually_exclusive_group()
        word.add_argument(
            "--vouch",
            nargs="+",
            default=[],
            metavar="NODE",
            help="your word that no tenant has these but the one on record; "
            "those without one are erased",
        )
        word.add_argument("--vouch-for-all", action="store_true", help="the same for every node")
        parser.add_argument("--json", action="store_true", help="print one JSON document")

    def handle(self, *, vouch: list[str], vouch_for_all: bool, json: bool, **_: Any) -> None:
        if unknown := set(vouch) - set(Node.objects.values_list("name", flat=True)):
            raise BadInput(f"There is no node {', '.join(sorted(unknown))}. Nothing was changed.")
        waiting = list(unconfirmed.nodes().select_related("profile"))
        with ThreadPoolExecutor(AT_ONCE) as threads:
            doubts = list(threads.map(_doubt_about, waiting))
        lines = []
        for node, doubt in zip(waiting, doubts, strict=True):
            is_vouched = vouch_for_all or node.name in vouch
            outcome = "proven" if not doubt else "vouched" if is_vouched else "unconfirmed"
            if outcome != "unconfirmed":
                node = unconfirmed.confirm(node, is_proven=not doubt, actor=ACTOR)
            lines.append(
                {"name": node.name, "state": node.state, "outcome": outcome, "doubt": doubt}
            )
        if json:
            self.print_json({"nodes": lines})
        else:
            table = ("{name:20} {state:12} {outcome:12} {doubt}".format(**each) for each in lines)
            self.stdout.write("\n".join(map(str.rstrip, table)) or "No node is unconfirmed.")
        if left := unconfirmed.nodes().count():
            raise NegativeAnswer(
                f"Still unconfirmed: {left}. Find out whether a tenant has had them since the "
                "backup, then name them after --vouch."
            )


def _doubt_about(node: Node) -> str:
    try:
        return unconfirmed.doubt_about(node)
    finally:
        connection.close()
