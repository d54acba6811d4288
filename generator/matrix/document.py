"""Parses YAML into nodes that know their line, and gathers a file's mistakes to show them all at once.

The tree is built from the parser's events, not by PyYAML's composer, which recurses without a bound, lets a key
appear twice and cannot say how large the aliases make a file.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import ValidationError

from generator.core.errors import InputError
from generator.core.text import nearest, quoted
from generator.matrix import limits
from generator.matrix.text import advice, fault_in

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_PLAIN_TAG = re.compile(r"!|tag:yaml\.org,2002:(?:str|int|float|bool|null|seq|map|merge)")
_TAB_INDENT = re.compile(r"[ -]*\t")
_TOO_DEEP = f"The nesting is deeper than the limit of {limits.NESTING} levels."


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass
class Mistake(ValueError):
    """Raised by whatever reads one value. pydantic carries it out, and the rest of the file is still read."""

    place: Place
    text: str


class Context:
    """What all readers of one matrix file share: its folder, and the mistakes found so far."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        #: What was read from project files, so that entries which share them read them once.
        self.projects: dict[object, Any] = {}
        #: Repeats included: through aliases, one mistake can be met any number of times.
        self._mistakes: list[tuple[Place, str]] = []

    @property
    def mistakes(self) -> int:
        return len(self._mistakes)

    def report(self, place: Place, text: str) -> None:
        self._mistakes.append((place, text))
        if len(set(self._mistakes)) >= limits.MISTAKES or len(self._mistakes) >= 10 * limits.MISTAKES:
            self.refuse("Reading stopped here; there may be more.")

    @contextmanager
    def gathered(self) -> Iterator[None]:
        """Notes the mistakes that the block raises, and goes on after it."""
        try:
            yield
        except Mistake as mistake:
            self.report(mistake.place, mistake.text)
        except ValidationError as error:
            for cause in (each["ctx"]["error"] for each in error.errors()):
                self.report(cause.place, cause.text)

    def refuse(self, remedy: str = "") -> None:
        """Raises one InputError with every mistake, if there is any."""
        in_order = sorted(dict.fromkeys(self._mistakes), key=lambda mistake: mistake[0])
        lines = [f"{place}: {text}" for place, text in in_order]
        heading = [f"{len(lines)} mistakes:"] if len(lines) > 1 else []
        if lines:
            raise InputError("\n  ".join(heading + lines), remedy)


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
    #: The values and the levels of nesting in it, which each alias of it adds to the file.
    size: int = 1
    height: int = 0

    @property
    def is_null(self) -> bool:
        return self.text is not None and self.unquoted and self.text.lower() in ("", "~", "null")

    def __str__(self) -> str:
        if self.text is None:
            return "a list" if self.pairs is None else "a mapping"
        return quoted(self.text) if self.text else "nothing"

    def exact(self, what: str) -> str:
        """Reads a single value. All text enters through here, so none holds a control character."""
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
        """Reads a list. A single value is a list of one, and a list in the list (often an alias) is spliced in."""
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


def parse(text: str, file: str, context: Context) -> Node | None:
    """Parses the file's one document; None if it has none. Raises Mistake if it cannot be read to its end."""
    if control := yaml.reader.Reader.NON_PRINTABLE.search(text):
        place = Place(file, text.count("\n", 0, control.start()) + 1)
        raise Mistake(place, f"This is not YAML text: it holds the control character U+{ord(control[0]):04X}.")
    try:
        return _Composer(text, file, context).document()
    except yaml.MarkedYAMLError as error:
        lines = text.split("\n")
        line = min(error.problem_mark.line if error.problem_mark else 0, text.rstrip().count("\n"))
        if not _TAB_INDENT.match(lines[line]):
            raise _syntax_mistake(error, file, lines[: line + 1]) from error
    for number, content in enumerate(lines, 1):
        if _TAB_INDENT.match(content):
            context.report(Place(file, number), "This line is indented with a tab. YAML allows only spaces.")
    # Where a tab stands for two spaces, the file's other mistakes are found in the same run.
    with suppress(yaml.MarkedYAMLError):
        return _Composer(text.expandtabs(2), file, context).document()
    return None


def _syntax_mistake(error: yaml.MarkedYAMLError, file: str, lines: list[str]) -> Mistake:
    """Names a syntax error's cause. `lines` end where the parser gave up, which can be after the fault."""
    if "nesting depth" in str(error.problem):  # libyaml's scanner looks ahead, and can meet its own limit first.
        return Mistake(Place(file, len(lines)), _TOO_DEEP)
    for number, line in enumerate(lines, 1):
        if cause := advice("broken_lines", line):
            return Mistake(Place(file, number), cause)
    start = error.context_mark
    within = f" ({error.context} from line {start.line + 1})" if start and start.line + 1 < len(lines) else ""
    remedy = "Check the indentation and the space after each colon, and quote a value that holds : # [ ] { } or ,"
    return Mistake(Place(file, len(lines)), f"This is not valid YAML: {error.problem}{within}. {remedy}")


class _Composer:
    def __init__(self, text: str, file: str, context: Context) -> None:
        self.events = yaml.parse(text, _LOADER)
        self.file = file
        self.context = context
        #: None until the anchor's value has ended.
        self.anchors: dict[str | None, Node | None] = {}
        self.values = 0

    def document(self) -> Node | None:
        documents = [node for node in self._children(depth=0) if not node.is_null]
        for extra in documents[1:]:
            self.context.report(extra.place, "A second YAML document starts here. Put all entries under one `images`.")
        return documents[0] if documents else None

    def _children(self, depth: int) -> list[Node]:
        """Composes nodes up to the end of the enclosing list, mapping or file."""
        events = takewhile(lambda event: not isinstance(event, yaml.CollectionEndEvent), self.events)
        return [self._node(event, depth) for event in events if isinstance(event, yaml.NodeEvent)]

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        place = Place(self.file, event.start_mark.line + 1 if event.start_mark else 1)
        if (tag := getattr(event, "tag", None)) and not _PLAIN_TAG.fullmatch(tag):
            self.context.report(place, f"The YAML tag {quoted(tag)} is not supported. Write the plain value.")
        if isinstance(event, yaml.CollectionStartEvent):
            self._count(place, 1, depth + 1)
            self.anchors.setdefault(event.anchor)
            children = self._children(depth + 1)
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = Node(place, items=children) if is_list else self._mapping(place, children)
            node.size = 1 + sum(child.size for child in children)
            node.height = 1 + max((child.height for child in children), default=0)
        elif isinstance(event, yaml.ScalarEvent):
            text = event.value.rstrip("\n") if event.style in ("|", ">") else event.value
            # A long text counts as several values, or aliases of it would be cheap to write and dear to read.
            node = Node(place, text, unquoted=not event.style, size=1 + len(event.value) // 100)
            self._count(place, node.size, depth)
        else:
            node = self._alias(event.anchor, place)
            self._count(place, node.size, depth + node.height)
        self.anchors[event.anchor] = node
        return node

    def _alias(self, anchor: str | None, place: Place) -> Node:
        if node := self.anchors.get(anchor):
            return node
        if anchor in self.anchors:
            raise Mistake(place, f"The alias {quoted(f'*{anchor}')} is inside the value that it stands for.")
        names = [name for name in self.anchors if name]
        hint = nearest(str(anchor), names[-20:]) if names else "Define it with &name."
        raise Mistake(place, f"The alias {quoted(f'*{anchor}')} has no anchor above it. {hint}")

    def _count(self, place: Place, size: int, depth: int) -> None:
        self.values += size
        if self.values > limits.VALUES:
            raise Mistake(place, f"With its aliases expanded, the file is over the limit of {limits.VALUES:,} values.")
        if depth > limits.NESTING:
            raise Mistake(place, _TOO_DEEP)

    def _mapping(self, place: Place, children: list[Node]) -> Node:
        pairs: dict[str | None, tuple[Node, Node]] = {}
        sources: list[Node] = []
        for key, value in zip(children[::2], children[1::2], strict=True):
            if key.text is None:
                self.context.report(key.place, f"Expected a key, found {key}. Quote a value that holds braces.")
            elif key.text == "<<" and key.unquoted:
                sources += value.listed()
            elif key.text in pairs:
                self.context.report(key.place, duplicate(key, pairs[key.text][0]))
            else:
                pairs[key.text] = key, value
        own = set(pairs)
        for source in sources:
            if source.pairs is None:
                self.context.report(place, f"`<<` merges a mapping, not {source}.")
            for pair in source.pairs or ():
                pairs.setdefault(pair[0].text, pair)
        return Node(place, pairs=list(pairs.values()), merged=set(map(str, pairs.keys() - own)))


def duplicate(key: Node, first: Node) -> str:
    return f"Duplicate key {key}: line {first.place.line} has it too. Keep one of them."
