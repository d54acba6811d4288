"""The values of a YAML file, each with its place, and the pydantic types that read them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from generator.core.errors import InputError
from generator.core.text import quoted
from generator.matrix import limits
from generator.matrix.mistakes import Mistake, Place
from generator.matrix.text import fault_in

T = TypeVar("T")


@dataclass(slots=True, eq=False)
class Node:
    """A single value, as the text that was typed; a list; or a mapping, as its pairs with no key twice."""

    place: Place
    text: str | None = None
    items: list["Node"] | None = None
    pairs: list[tuple["Node", "Node"]] | None = None
    #: Quoted text is never null.
    unquoted: bool = True
    #: The keys that came through a merge key (`<<`).
    merged: set[str] = field(default_factory=set)

    @property
    def is_null(self) -> bool:
        return self.text is not None and self.unquoted and self.text.lower() in ("", "~", "null")

    def __str__(self) -> str:
        if self.text is None:
            return "a list" if self.pairs is None else "a mapping"
        return quoted(self.text) if self.text else "nothing"

    def exact(self, what: str) -> str:
        """The single value that this must be. All text enters through here, so none holds a control character."""
        if self.text is None:
            raise Mistake(self.place, f"Expected a single value for {what}, found {self}.")
        if fault := fault_in(self.text):
            raise Mistake(self.place, f"The value {self} for {what} {fault}")
        return self.text

    def word(self, what: str) -> str:
        """Like `exact`, without the space around it, and never empty."""
        if text := self.exact(what).strip():
            return text
        raise Mistake(self.place, f"Expected a value for {what}, found nothing.")

    def listed(self, limit: int = limits.ITEMS) -> list["Node"]:
        """A list's items. A single value is a list of one, and a list in the list (often an alias) is spliced in."""
        items = [self] if self.items is None else [inner for item in self.items for inner in item.listed(limit)]
        if len(items) > limit or any(len(item.pairs or ()) > limit for item in items):
            raise Mistake(self.place, f"This has more items than the limit of {limit:,}.")
        return items


@contextmanager
def located(node: Node) -> Iterator[None]:
    """Turns the block's InputError into a mistake at the node's place."""
    try:
        yield
    except InputError as error:
        raise Mistake(node.place, f"{error.message} {error.remedy}".strip()) from error


def read_with(read: Callable[..., object], *, in_folder: bool = False) -> BeforeValidator:
    """Reads a single value with `read`, which with `in_folder` also gets the matrix file's folder."""

    def validate(node: Node, info: ValidationInfo) -> object:
        node = node.items[0] if node.items and len(node.items) == 1 else node
        text = node.word(f"`{info.field_name}`")
        with located(node):
            return read(text, context(info).folder) if in_folder else read(text)

    return BeforeValidator(validate)


def context(info: ValidationInfo) -> Any:
    """The `Reading` of the file that is being validated."""
    return info.context


def unique(items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))


def _not_empty(node: Node) -> Node:
    if not node.listed():
        raise Mistake(node.place, "An empty list here would match no image. Give a value, or leave the key out.")
    return node


#: One value or a list of them, each kept once. An axis is a list that multiplies its entry.
Many = Annotated[tuple[T, ...], BeforeValidator(lambda node: node.listed()), AfterValidator(unique)]
Axis = Annotated[Many[T], BeforeValidator(_not_empty)]
