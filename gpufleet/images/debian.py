"""A Debian system in a tar file, which mmdebstrap makes from Debian's packages."""

import hashlib
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpufleet.images import tools

SUITE = "bookworm"
PROGRAMS = {
    "mmdebstrap": "mmdebstrap",
    "/usr/share/keyrings/debian-archive-keyring.gpg": "debian-archive-keyring",
}
_FOR_PEOPLE = ("/usr/share/doc/*", "/usr/share/man/*", "/usr/share/info/*", "/usr/share/locale/*")
# mmdebstrap copies these from the machine that it runs on.
_FORGET_THE_BUILDER = 'rm -f "$1/etc/hostname" "$1/etc/resolv.conf"'


@dataclass(frozen=True)
class Recipe:
    packages: Sequence[str]
    left_out: Sequence[str] = ()  # Patterns of files that dpkg does not unpack.
    hooks: Sequence[Path] = ()  # Scripts that run inside it, as its root.
    mirrors: Sequence[str] = ()  # Without any, Debian's own, with its security updates.

    @property
    def fingerprint(self) -> str:
        hooks = [hook.read_bytes() for hook in self.hooks]
        parts = (SUITE, self.packages, self.left_out, hooks, self.mirrors)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def bootstrap(recipe: Recipe, tar: Path) -> None:
    """Needs root, or else a range of subordinate ids, as Debian gives every user."""
    tools.run(
        *("mmdebstrap", "--variant=essential", "--format=tar", "--architectures=amd64"),
        f"--include={','.join(recipe.packages)}",
        *(f"--dpkgopt=path-exclude={pattern}" for pattern in (*_FOR_PEOPLE, *recipe.left_out)),
        "--dpkgopt=path-include=/usr/share/doc/*/copyright",
        "--dpkgopt=force-unsafe-io",
        '--aptopt=Acquire::Retries "3"',
        *(option for hook in recipe.hooks for option in _hook_options(hook)),
        f"--customize-hook={_FORGET_THE_BUILDER}",
        *("--", SUITE, tar, *recipe.mirrors),
    )


def _hook_options(hook: Path) -> list[str]:
    """Copied in first, since the ids that mmdebstrap works under may not read the user's files."""
    return [
        f"--customize-hook=upload {shlex.quote(str(hook))} /tmp/hook",
        '--customize-hook=chmod +x "$1/tmp/hook" && chroot "$1" /tmp/hook && rm "$1/tmp/hook"',
    ]
