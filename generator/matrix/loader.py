"""A matrix file to a Matrix, or to one error that lists all of its mistakes."""

import os
from pathlib import Path
from typing import Any

from generator.core.errors import InputError
from generator.core.progress import say
from generator.matrix import keys, limits
from generator.matrix.document import parse
from generator.matrix.exclude import apply_rules
from generator.matrix.expand import Entry, expand
from generator.matrix.mistakes import Mistake, Place, nearest, quoted
from generator.matrix.nodes import Mapping, Node, is_null, items_of, text_of
from generator.matrix.reading import Reading
from generator.matrix.spec import Matrix, Spec
from generator.matrix.text import read_text
from generator.matrix.words import read_repository

SCHEMA = 1
#: Top-level keys that start so are ignored: a place for anchors, as in Compose and GitLab CI files.
ANCHOR_PREFIXES = ("x-", ".")


def load_matrix(path: Path) -> Matrix:
    """Reads, checks and expands a matrix file. Raises InputError with every mistake in it."""
    path = Path(path)
    if not os.path.lexists(path):
        other = path.with_suffix(".yml")
        remedy = f"Did you mean `-f {other}`?" if os.path.exists(other) else "`init` writes one; `-f` names another."
        raise InputError(f"There is no matrix file {path}.", remedy)
    return _Loader(path).load()


class _Loader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.reading = Reading(path.parent)
        self.mistakes = self.reading.mistakes
        #: By key and node, so that an alias costs nothing more.
        self.read: dict[tuple[keys.Reader, Node], Any] = {}

    def load(self) -> Matrix:
        repository, specs, rules = None, [], []
        with self.mistakes.gathered():
            top = self._top(parse(read_text(self.path), str(self.path), self.mistakes))
            if "schema" in top:
                with self.mistakes.gathered():
                    _check_schema(top["schema"])
            if "repository" in top:
                with self.mistakes.gathered():
                    repository = read_repository(top["repository"])
            if "exclude" in top:
                with self.mistakes.gathered():
                    rules = self.mistakes.each(items_of(top["exclude"], limits.IMAGES), self._rule)
            specs = self._specs(top)
        self.mistakes.refuse()
        kept, idle = apply_rules(specs, rules)
        for rule in idle:
            say(f"warning: {rule.place}: This `exclude` rule matches no image. Rules see values as typed.")
        if not kept:
            raise InputError(f"{rules[0].place}: `exclude` removes every image.", "Narrow its rules.")
        return Matrix(self.path, repository, tuple(kept))

    def _top(self, root: Node | None) -> dict[str, Node]:
        if root is None:
            raise Mistake(Place(str(self.path), 1), "The file is empty. It needs `images`, a list of entries.")
        if isinstance(root, Mapping):
            pairs = [pair for pair in root.pairs if not pair.key.text.lower().startswith(ANCHOR_PREFIXES)]
            root = Mapping(root.place, pairs)
        fields = self.reading.fields(root, "the file", keys.TOP)
        top = {key: pair.value for key, pair in fields.items() if not is_null(pair.value)}
        if not ("images" in top and items_of(top["images"], limits.VALUES)) and not _misspelt(root, "images", keys.TOP):
            place = fields["images"].key.place if "images" in fields else root.place
            self.mistakes.add(place, "The file has no images. Under `images`, list entries: `- framework: pytorch`.")
        return top

    def _specs(self, top: dict[str, Node]) -> list[Spec]:
        defaults: dict[str, Any] = {}
        if "defaults" in top:
            with self.mistakes.gathered():
                defaults = self._entry(top["defaults"], "`defaults`", keys.ENTRY, {}).values
        specs: list[Spec] = []
        total = 0
        for node in items_of(top["images"], limits.VALUES) if "images" in top else ():
            with self.mistakes.gathered():
                entry = self._entry(node, "an entry", keys.ENTRY, defaults)
                total += entry.size
                if "framework" not in entry.values:
                    if not _misspelt(node, "framework", tuple(keys.ENTRY)):
                        raise Mistake(node.place, "This entry has no `framework`.")
                elif total <= limits.IMAGES:
                    specs += expand(entry, self.mistakes)
            if total > limits.IMAGES:
                raise Mistake(node.place, f"This entry takes the matrix over the limit of {limits.IMAGES:,} images.")
        return specs

    def _rule(self, node: Node) -> Entry:
        if isinstance(node, Mapping) and all(is_null(pair.value) for pair in node.pairs):
            raise Mistake(node.place, "This `exclude` rule is empty, and would remove every image.")
        rule = self._entry(node, "an `exclude` rule", keys.EXCLUDE, {})
        # `cudnn: null` must narrow the rule, to the images that leave it out.
        return Entry(rule.place, dict.fromkeys(rule.own, (None,)) | rule.values, rule.own)

    def _entry(self, node: Node, what: str, readers: dict[str, keys.Reader], defaults: dict[str, Any]) -> Entry:
        values = dict(defaults)
        fields = self.reading.fields(node, what, readers)
        for key, pair in fields.items():
            if is_null(pair.value):
                values.pop(key, None)
                continue
            known = readers[key], pair.value
            if known not in self.read:
                self.read[known] = ()
                with self.mistakes.gathered():
                    self.read[known] = readers[key](pair.value, self.reading)
            values[key] = self.read[known]
        return Entry(node.place, values, {key: pair.key.place for key, pair in fields.items() if not pair.merged})


def _misspelt(node: Node, key: str, valid: tuple[str, ...]) -> bool:
    """Whether an unknown key was reported as a typo of `key`, which makes its absence no second mistake."""
    typed = (pair.key.text.lower() for pair in node.pairs) if isinstance(node, Mapping) else ()
    return any(text not in valid and nearest(text, valid) == nearest(key, valid) for text in typed)


def _check_schema(node: Node) -> None:
    text = text_of(node, "`schema`")
    major = text.removesuffix(".0")
    if major == str(SCHEMA):
        return
    if major.isascii() and major.isdigit() and float(major) > SCHEMA:
        message = f"`schema` is {quoted(text)}, newer than this release, which reads schema {SCHEMA}. Upgrade the tool."
        raise Mistake(node.place, message)
    raise Mistake(node.place, f"{quoted(text)} is not a `schema`. Did you mean {SCHEMA}?")
