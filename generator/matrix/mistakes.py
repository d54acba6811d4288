"""What is wrong with a file, gathered so that the user sees all of it at once."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from generator.core.errors import InputError
from generator.matrix import limits

T = TypeVar("T")
R = TypeVar("R")

_URL_SECRETS = re.compile(r"(?<=://)\S*(?=@)|(?<=\?)\w+=\S+")


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Mistake(Exception):
    """Raised by whatever reads one value; the rest of the file is still read."""

    def __init__(self, place: Place, text: str) -> None:
        super().__init__(text)
        self.place = place


class Mistakes:
    def __init__(self) -> None:
        self._found: dict[tuple[Place, str], None] = {}
        #: Repeats included: through aliases, one mistake can be met any number of times.
        self._met = 0

    def add(self, place: Place, text: str) -> None:
        self._found[place, text] = None
        self._met += 1
        if len(self._found) >= limits.MISTAKES or self._met >= 10 * limits.MISTAKES:
            raise self._error("Reading stopped here; there may be more.")

    @contextmanager
    def gathered(self) -> Iterator[None]:
        try:
            yield
        except Mistake as mistake:
            self.add(mistake.place, str(mistake))

    def each(self, items: Iterable[T], read: Callable[[T], R]) -> list[R]:
        """What `read` makes of every item in which it finds no mistake."""
        results = []
        for item in items:
            try:
                results.append(read(item))
            except Mistake as mistake:
                self.add(mistake.place, str(mistake))
        return results

    def refuse(self) -> None:
        if self._found:
            raise self._error()

    def _error(self, remedy: str = "") -> InputError:
        lines = [f"{place}: {text}" for place, text in sorted(self._found, key=lambda found: found[0])]
        heading = [f"{len(lines)} mistakes:"] if len(lines) > 1 else []
        return InputError("\n  ".join(heading + lines), remedy)


def quoted(text: str) -> str:
    """The user's text for a message: short, on one line, and with no password that a URL in it held."""
    text = _URL_SECRETS.sub("***", text[: limits.VALUE_CHARACTERS])
    return repr(text if len(text) <= 80 else text[:77] + "...")


def nearest(text: str, valid: Iterable[str], synonyms: Mapping[str, str] | None = None) -> str:
    """A sentence that names the valid value which `text` is closest to, or else all of them."""
    meanings = {name: name for name in valid}
    listed = ", ".join(meanings)
    meanings |= synonyms or {}
    near = difflib.get_close_matches(unicodedata.normalize("NFKC", text[:80]).lower(), meanings, n=1)
    return f"Did you mean {meanings[near[0]]}?" if near else f"Use one of: {listed}."
