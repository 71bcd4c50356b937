import re
import unicodedata
from collections.abc import Iterable
from itertools import count

MAX_LENGTH = 63


class Names:
    """Hands out names that are short enough, and that differ from each other."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.casefold() for name in taken}

    def is_free(self, name: str) -> bool:
        return name.casefold() not in self._taken

    def take(self, wanted: str, separator: str = "-") -> str:
        suffixes = (f"{separator}{number}" if number > 1 else "" for number in count(1))
        names = (wanted[: MAX_LENGTH - len(suffix)] + suffix for suffix in suffixes)
        name = next(filter(self.is_free, names))
        self._taken.add(name.casefold())
        return name


def plain(text: str) -> str:
    """The nearest name that needs no quoting in any file or on a command line."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^\w.-]+", "-", letters).strip(".-") or "unnamed"
