import json
import os
import re
from argparse import ArgumentParser, ArgumentTypeError
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from apps.core.commands import BadInput, GpufleetCommand, NegativeAnswer, read_file
from gpufleet.images import initramfs, service_image, tools
from gpufleet.images.service_image import Measurements

MAX_HOOK_BYTES = 2**20


def package(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][\w.+:~=/-]+", text, re.ASCII):
        raise ArgumentTypeError(f"{text!r} is not a package, such as jq or jq=1.6-2.1")
    return text


class Command(GpufleetCommand):
    help = (
        "Builds the service image from Debian's packages. "
        "It is a unified kernel image that holds the agent, and its measurements go beside it."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="such as service.efi")
        for option, kind, metavar, meaning in (
            ("--package", package, "NAME", "one more of Debian's packages"),
            ("--hook", Path, "SCRIPT", "runs inside the system, as root, after the packages"),
            ("--overlay", Path, "DIR", "files to lay over the system"),
            ("--mirror", str, "SOURCE", "a URL or a sources.list line, in place of Debian's own"),
        ):
            parser.add_argument(
                option, type=kind, action="append", default=[], metavar=metavar, help=meaning
            )
        parser.add_argument(
            "--cache",
            type=Path,
            metavar="DIR",
            help="keeps Debian's part for the next build, which then misses Debian's updates",
        )
        parser.add_argument("--json", action="store_true", help="print the measurements as JSON")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        _check_inputs(file, options["hook"], options["overlay"])
        recipe = service_image.recipe(options["package"], options["hook"], options["mirror"])
        try:
            tools.require(service_image.PROGRAMS)
            overlay = [e for folder in options["overlay"] for e in initramfs.from_directory(folder)]
            self.stderr.write("Building. Debian's part takes a minute or more.", lambda text: text)
            with TemporaryDirectory() as scratch:
                layer = service_image.debian_layer(recipe, options["cache"] or Path(scratch))
                measurements = service_image.assemble(layer, file, overlay)
            beside = file.with_name(f"{file.name}.json")
            beside.write_text(json.dumps(asdict(measurements), indent=2) + "\n")
        except (tools.BuildFailed, OSError) as error:
            raise NegativeAnswer(str(error)) from error
        if options["json"]:
            self.print_json(asdict(measurements))
        else:
            self.stdout.write(_summary(file, beside, measurements))


def _check_inputs(file: Path, hooks: list[Path], overlays: list[Path]) -> None:
    """Now, and not after minutes of building."""
    if file.is_dir() or not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
        raise BadInput(f"Cannot write {file}. Name a file in a directory that you can write to.")
    for hook in hooks:
        first_line = read_file(hook, limit_bytes=MAX_HOOK_BYTES).partition(b"\n")[0]
        if not first_line.startswith(b"#!") or first_line.endswith(b"\r"):
            raise BadInput(
                f"{hook} must start with a line such as #!/bin/sh, "
                "with no byte order mark and with Unix line ends."
            )
    for overlay in overlays:
        if not overlay.is_dir():
            raise BadInput(f"The overlay {overlay} is not a directory.")


def _summary(file: Path, beside: Path, measured: Measurements) -> str:
    return (
        f"Wrote {file} ({measured.size_bytes / 2**20:.0f} MiB, {len(measured.packages)} packages) "
        f"and {beside}.\n"
        f"  SHA-256 of the file    {measured.sha256}\n"
        f"  SHA-256 of the agent   {measured.agent_sha256}\n"
        "A boot of it measures these into PCR 4, in this order:\n"
        f"  the image              {measured.pcr_4['image']}\n"
        f"  the kernel inside it   {measured.pcr_4['kernel']}"
    )
