"""What is wrong with a file, gathered so that the user sees all of it at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pydantic import ValidationError

from generator.core.errors import InputError
from generator.matrix import limits


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Mistake(ValueError):
    """Raised by whatever reads one value. pydantic carries it out, and the rest of the file is still read."""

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
            self.refuse("Reading stopped here; there may be more.")

    @contextmanager
    def gathered(self) -> Iterator[None]:
        """Notes the mistakes that the block raises, and goes on after it."""
        try:
            yield
        except Mistake as mistake:
            self.add(mistake.place, str(mistake))
        except ValidationError as error:
            for cause in (each["ctx"]["error"] for each in error.errors()):
                self.add(cause.place, str(cause))

    def refuse(self, remedy: str = "") -> None:
        """Raises one InputError with every mistake, if there is any."""
        lines = [f"{place}: {text}" for place, text in sorted(self._found, key=lambda found: found[0])]
        heading = [f"{len(lines)} mistakes:"] if len(lines) > 1 else []
        if lines:
            raise InputError("\n  ".join(heading + lines), remedy)
