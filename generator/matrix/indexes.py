"""`indexes`: package indexes, and the packages that come only from each."""

import re
from typing import Annotated

from pydantic import Field, PlainValidator, ValidationInfo

from generator.core.errors import InputError
from generator.core.text import quoted
from generator.matrix.mistakes import Mistake
from generator.matrix.requirements import read_package
from generator.matrix.section import Section
from generator.matrix.spec import Index, index_variable
from generator.matrix.values import Many, Node, context, read_with
from generator.matrix.words import IndexName

_URL = re.compile(
    r"(?i:https?)://(?:[A-Za-z0-9][\w.-]*|\[[0-9a-fA-F:]+\])(?::[0-9]{1,5})?(?:/[\w./~%+:@=,-]*)?", re.ASCII
)


def _package_name(text: str) -> str:
    package = read_package(text)
    if not re.fullmatch("[a-z0-9-]+", package):
        raise InputError(f"An index lists names alone. Put {quoted(package)} in the entry's own `packages`.")
    return package


class IndexSection(Section, json_schema_extra={"required": ["url", "packages"]}):
    what = "an index"

    name: IndexName = ""
    url: Annotated[str, read_with(str)] = Field("", description="With no login: that is in netrc or the environment.")
    packages: Many[Annotated[str, read_with(_package_name)]] = Field((), description="They come only from here.")

    def checked(self) -> Index:
        place = self.typed.own.get("url", self.typed.place)
        for key in filter(self.lacks, self.names()):
            raise Mistake(self.typed.place, f"This index has no `{key}`. Each needs a name, a url and its packages.")
        # No message repeats the URL: a malformed one may hold a password too.
        if not self.url or _URL.fullmatch(self.url):
            return Index(self.name or "", self.url, self.packages)
        if "@" in self.url or "?" in self.url:
            variable = index_variable(self.name or "NAME")
            remedy = f"Put the login in ~/.netrc, or in {variable}_USERNAME and {variable}_PASSWORD."
            raise Mistake(place, f"An index's `url` must not hold credentials or a query. {remedy}")
        raise Mistake(place, "An index's `url` is https://HOST/PATH or http://HOST/PATH, with no space or variable.")


def _indexes(node: Node, info: ValidationInfo) -> tuple[Index, ...]:
    indexes: dict[str, Index] = {}
    homes: dict[str, str] = {}
    for item in (each for listed in node.listed() for each in _with_names(listed)):
        with context(info).mistakes.gathered():
            index = IndexSection.model_validate(item, context=context(info)).checked()
            if first := indexes.get(index_variable(index.name)):
                raise Mistake(item.place, f"There is already an index named {first.name}. Rename one.")
            indexes[index_variable(index.name)] = index
            for package in index.packages:
                if (home := homes.setdefault(package, index.name)) != index.name:
                    raise Mistake(item.place, f"{package} cannot come from both {home} and {index.name}. Keep one.")
    return tuple(indexes.values())


def _with_names(item: Node) -> list[Node]:
    """`{NAME: {url: ...}}` as `{name: NAME, url: ...}`."""
    if not item.pairs or any(value.pairs is None for _, value in item.pairs):
        return [item]
    return [
        Node(value.place, pairs=[(Node(key.place, "name"), key), *(value.pairs or ())]) for key, value in item.pairs
    ]


_Spellings = tuple[IndexSection | dict[str, IndexSection], ...]
Indexes = Annotated[tuple[Index, ...], PlainValidator(_indexes, json_schema_input_type=_Spellings)]
