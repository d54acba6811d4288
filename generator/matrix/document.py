"""YAML text to nodes.

The tree is built from the parser's events, not by PyYAML's composer, which recurses without a bound, lets a key
appear twice and cannot say how large the aliases make a file.
"""

import re
from contextlib import suppress
from dataclasses import dataclass

import yaml
from yaml.reader import Reader

from generator.core.text import nearest, quoted
from generator.matrix import limits
from generator.matrix.mistakes import Mistake, Mistakes, Place
from generator.matrix.values import Node

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_PLAIN_TAG = re.compile(r"!|tag:yaml\.org,2002:(?:str|int|float|bool|null|seq|map|merge)")
_TAB_INDENT = re.compile(r"[ -]*\t")
_TOO_DEEP = f"The nesting is deeper than the limit of {limits.NESTING} levels."
_CAUSES = (
    (re.compile("^<<<<<<<"), "A merge conflict starts here. Resolve it."),
    (re.compile("^```"), "This is a Markdown code fence. Remove the lines of backticks."),
    (re.compile(r"^[ -]*(?:\w+:)?\xa0"), "This line has a no-break space where YAML needs a plain one."),
)


def parse(text: str, file: str, mistakes: Mistakes) -> Node | None:
    """The file's one document; None if it has none. Raises Mistake if it cannot be read to its end."""
    if control := Reader.NON_PRINTABLE.search(text):
        place = Place(file, text.count("\n", 0, control.start()) + 1)
        raise Mistake(place, f"This is not YAML text: it holds the control character U+{ord(control[0]):04X}.")
    try:
        return _Builder(file, mistakes).build(text)
    except yaml.MarkedYAMLError as error:
        lines = text.split("\n")
        line = min(error.problem_mark.line if error.problem_mark else 0, text.rstrip().count("\n"))
        if not _TAB_INDENT.match(lines[line]):
            raise _syntax_mistake(error, file, lines[: line + 1]) from error
    for number, content in enumerate(lines, 1):
        if _TAB_INDENT.match(content):
            mistakes.add(Place(file, number), "This line is indented with a tab. YAML allows only spaces.")
    # Where a tab stands for two spaces, the file's other mistakes are found in the same run.
    with suppress(yaml.MarkedYAMLError):
        return _Builder(file, mistakes).build(text.expandtabs(2))
    mistakes.refuse()
    return None


def _syntax_mistake(error: yaml.MarkedYAMLError, file: str, lines: list[str]) -> Mistake:
    """`lines` end where the parser gave up, which can be after the line that is at fault."""
    if "nesting depth" in str(error.problem):  # libyaml's scanner looks ahead, and can meet its own limit first.
        return Mistake(Place(file, len(lines)), _TOO_DEEP)
    for number, line in enumerate(lines, 1):
        for pattern, cause in _CAUSES:
            if pattern.search(line):
                return Mistake(Place(file, number), cause)
    start = error.context_mark
    context = f" ({error.context} from line {start.line + 1})" if start and start.line + 1 < len(lines) else ""
    return Mistake(
        Place(file, len(lines)),
        f"This is not valid YAML: {error.problem}{context}. "
        "Check the indentation and the space after each colon, and quote a value that holds : # [ ] { } or ,",
    )


@dataclass(slots=True)
class _Open:
    """A list or mapping whose end has not been seen."""

    start: yaml.CollectionStartEvent
    place: Place
    values_before: int
    children: list[Node]
    height: int = 1


class _Builder:
    def __init__(self, file: str, mistakes: Mistakes) -> None:
        self.file = file
        self.mistakes = mistakes
        self.open: list[_Open] = []
        self.documents: list[Node] = []
        #: Each anchor's node, the number of values in it and its depth.
        self.anchors: dict[str, tuple[Node, int, int]] = {}
        self.values = 0

    def build(self, text: str) -> Node | None:
        for event in yaml.parse(text, _LOADER):
            if isinstance(event, yaml.NodeEvent):
                self._begin(event, Place(self.file, event.start_mark.line + 1 if event.start_mark else 1))
            elif isinstance(event, yaml.CollectionEndEvent):
                done = self.open.pop()
                is_list = isinstance(event, yaml.SequenceEndEvent)
                node = Node(done.place, items=done.children) if is_list else self._mapping(done)
                self._add(node, done.start.anchor, self.values - done.values_before, done.height)
        return self.documents[0] if self.documents else None

    def _begin(self, event: yaml.NodeEvent, place: Place) -> None:
        if (tag := getattr(event, "tag", None)) and not _PLAIN_TAG.fullmatch(tag):
            self.mistakes.add(place, f"The YAML tag {quoted(tag)} is not supported. Write the plain value.")
        if isinstance(event, yaml.ScalarEvent):
            # A long text counts as several values, or aliases of it would be cheap to write and dear to read.
            size = 1 + len(event.value) // 100
            self._count(place, size, 0)
            text = event.value.rstrip("\n") if event.style in ("|", ">") else event.value
            self._add(Node(place, text, unquoted=not event.style), event.anchor, size, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._count(place, 1, 1)
            self.open.append(_Open(event, place, self.values - 1, []))
        elif event.anchor in self.anchors:
            node, size, height = self.anchors[event.anchor]
            self._count(place, size, height)
            self._add(node, None, size, height)
        elif any(outer.start.anchor == event.anchor for outer in self.open):
            raise Mistake(place, f"The alias {quoted(f'*{event.anchor}')} is inside the value that it stands for.")
        else:
            hint = nearest(str(event.anchor), list(self.anchors)[-20:]) if self.anchors else "Define it with &name."
            raise Mistake(place, f"The alias {quoted(f'*{event.anchor}')} has no anchor above it. {hint}")

    def _count(self, place: Place, size: int, height: int) -> None:
        self.values += size
        if self.values > limits.VALUES:
            raise Mistake(place, f"With its aliases expanded, the file is over the limit of {limits.VALUES:,} values.")
        if len(self.open) + height > limits.NESTING:
            raise Mistake(place, _TOO_DEEP)

    def _add(self, node: Node, anchor: str | None, size: int, height: int) -> None:
        if anchor:
            self.anchors[anchor] = node, size, height
        if self.open:
            parent = self.open[-1]
            parent.children.append(node)
            parent.height = max(parent.height, height + 1)
        elif not node.is_null:
            if self.documents:
                self.mistakes.add(node.place, "A second YAML document starts here. Put all entries under one `images`.")
            self.documents.append(node)

    def _mapping(self, done: _Open) -> Node:
        pairs: dict[str | None, tuple[Node, Node]] = {}
        sources: list[Node] = []
        for key, value in zip(done.children[::2], done.children[1::2], strict=True):
            if key.text is None:
                self.mistakes.add(key.place, f"Expected a key, found {key}. Quote a value that holds braces.")
            elif key.text == "<<" and key.unquoted:
                sources += value.listed()
            elif key.text in pairs:
                self.mistakes.add(key.place, duplicate(key, pairs[key.text][0]))
            else:
                pairs[key.text] = key, value
        own = set(pairs)
        for source in sources:
            if source.pairs is None:
                self.mistakes.add(done.place, f"`<<` merges a mapping, not {source}.")
            for pair in source.pairs or ():
                pairs.setdefault(pair[0].text, pair)
        return Node(done.place, pairs=list(pairs.values()), merged=set(map(str, pairs.keys() - own)))


def duplicate(key: Node, first: Node) -> str:
    return f"Duplicate key {key}: line {first.place.line} has it too. Keep one of them."
