"""What the reader of every key shares: the list of mistakes, and the folder that files must lie in."""

import os
import posixpath
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from generator.core.errors import InputError
from generator.matrix.document import duplicate
from generator.matrix.mistakes import Mistake, Mistakes, Place, nearest, quoted
from generator.matrix.nodes import Mapping, Node, Pair, describe, items_of
from generator.matrix.text import read_text

T = TypeVar("T")

#: What people write for a key that has another name. Only suggested, never accepted.
_MEANT = {
    **dict.fromkeys(("pip", "dependencies"), "packages"),
    **dict.fromkeys(("platform", "platforms", "architecture"), "arch"),
    **dict.fromkeys(("from", "image", "base_image"), "base"),
    **dict.fromkeys(("certs", "certificates"), "ca_certificates"),
    "environment": "env",
    "files": "copy",
    "index_url": "indexes",
    "matrix": "images",
    "py": "python",
    "registry": "repository",
    "tag": "name",
    "version": "schema",
}


@dataclass(frozen=True, eq=False)
class Reading:
    #: The matrix file's folder.
    folder: Path
    mistakes: Mistakes = field(default_factory=Mistakes)
    #: The requirements in each file that was read, so that entries which share a file read it once.
    requirements: dict[str, tuple[str, ...]] = field(default_factory=dict)
    #: The certificate files that have been checked.
    certificates: set[str] = field(default_factory=set)

    def each(self, node: Node, read: Callable[[Node], T]) -> tuple[T, ...]:
        """A list's values, each once."""
        return tuple(dict.fromkeys(self.mistakes.each(items_of(node), read)))

    def fields(self, node: Node, what: str, keys: Collection[str]) -> dict[str, Pair]:
        """The pairs of a mapping that may have only these keys, in any letter case."""
        if not isinstance(node, Mapping):
            example = f"`{next(iter(keys))}: ...`"
            raise Mistake(node.place, f"Expected keys such as {example} in {what}, found {describe(node)}.")
        found: dict[str, Pair] = {}
        for pair in node.pairs:
            key = pair.key.text.strip().lower()
            if key not in keys:
                self.mistakes.add(pair.key.place, f"Unknown key {quoted(pair.key.text)} in {what}. {_hint(key, keys)}")
            elif key not in found:
                found[key] = pair
            elif not pair.merged:
                self.mistakes.add(pair.key.place, duplicate(pair.key, found[key].key))
        return found

    def path(self, text: str, place: Place) -> str:
        """The normal form of a path that exists in the matrix file's folder, also once links are followed."""
        if "\\" in text:
            raise Mistake(place, f"The path {quoted(text)} holds a backslash. Write paths with forward slashes.")
        name = posixpath.normpath(text)
        rule = "Files must lie in the matrix file's folder, and be named relative to it."
        if name.split("/")[0] in ("", "..", "~") or PureWindowsPath(name).drive:
            raise Mistake(place, f"The path {quoted(text)} is absolute or outside the folder. {rule}")
        real = Path(os.path.realpath(self.folder / name))
        if not real.is_relative_to(os.path.realpath(self.folder)):
            raise Mistake(place, f"The path {quoted(text)} leads outside the folder through a link. {rule}")
        if not os.path.exists(real):
            hint = _similar(self.folder, name)
            raise Mistake(place, f"There is no {quoted(text)} in the matrix file's folder.{hint}")
        if not (real.is_file() or real.is_dir()):
            raise Mistake(place, f"{quoted(text)} is neither a file nor a folder.")
        return name

    def text(self, name: str, place: Place) -> str:
        try:
            return read_text(self.folder / name)
        except InputError as error:
            raise Mistake(place, error.message) from error


def _hint(key: str, keys: Collection[str]) -> str:
    before, colon, after = key.partition(":")
    if colon and before in keys and after:
        return "Put a space after the colon."
    if key[:1].isdigit():
        return "Several values need brackets: [a, b]."
    return nearest(key, keys, {word: meant for word, meant in _MEANT.items() if meant in keys})


def _similar(folder: Path, name: str) -> str:
    parent = posixpath.dirname(name)
    try:
        names = [posixpath.join(parent, entry) for entry in os.listdir(folder / parent)[:1000] if entry.isprintable()]
    except OSError:
        return ""
    hint = nearest(name, names)
    return f" {hint}" if hint.endswith("?") else ""
