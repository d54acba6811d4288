"""`packages` and `requirements`: Python requirements that can be locked to wheels, in normal form."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated

from pydantic import PlainValidator, ValidationInfo

from generator.core.errors import InputError
from generator.core.text import quoted
from generator.matrix import limits
from generator.matrix.contents import project_path
from generator.matrix.mistakes import Mistake, Place
from generator.matrix.section import Reading
from generator.matrix.text import read_text
from generator.matrix.values import Node, context, located, read_with

_RECIPE = "Install it in an image of your own, with the FROM recipe in docs/your-own-image.md."
_NOT_FROM_AN_INDEX = re.compile(r"^[.~/]|^[^;]*[/\\@]|^\S+\.(?:whl|zip|tgz|tar(?:\.\w+)?)$", re.IGNORECASE)
_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--trusted-host")
# PEP 508 lets a marker's string and the version after `===` hold almost anything.
_PLAIN = re.compile(r"[\w.,<>=!~*+\[\]-]+(?:; (?:[\w <>=!~()]|\"[\w .,*+-]*\")+)?", re.ASCII)
_COMMENT = re.compile(r"(?:^|\s)#.*")
_HASH = re.compile(r" --hash[= ]\w+:[0-9a-fA-F]+")
_INCLUDE = re.compile(r"(?:-r ?|--requirement[= ])(.+)")


@lru_cache(maxsize=limits.ITEMS)
def read_package(text: str) -> str:
    """A requirement in normal form."""
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    if text.startswith(_INDEX_OPTIONS):
        raise InputError(
            f"{quoted(text)} is a pip option. Name the index and its packages under `indexes`. Otherwise: {_RECIPE}"
        )
    if text.startswith(("-e", "--editable")):
        raise InputError(f"{quoted(text)} is an editable install, which cannot be locked to a wheel. {_RECIPE}")
    if text.startswith("-r") or text.endswith(".txt"):
        raise InputError(f"{quoted(text)} is a requirements file. Name it under `requirements`.")
    if re.search(r"(?:^|\s)-", text):
        raise InputError(f"{quoted(text)} holds a pip option, which cannot be locked. {_RECIPE}")
    if _NOT_FROM_AN_INDEX.search(text):
        raise InputError(
            f"{quoted(text)} is a git address, URL or local path, which cannot be locked to a wheel. {_RECIPE}"
        )
    try:
        requirement = Requirement(text)
    except (InvalidRequirement, RecursionError):
        raise InputError(f"{quoted(text)} is not a requirement. {_hint(text)}") from None
    requirement.name = canonicalize_name(requirement.name)
    requirement.extras = {canonicalize_name(extra) for extra in requirement.extras}
    if not _PLAIN.fullmatch(str(requirement)):
        raise InputError(f"{quoted(text)} holds characters that no version or marker needs.")
    return str(requirement)


def _hint(text: str) -> str:
    if text[0] in "<>=!~":
        return 'Inside [ ], quote a requirement that holds a comma: "numpy>=1.26,<2".'
    if pin := re.fullmatch(r"([A-Za-z][\w.-]*)[ =:]+([0-9][\w.]*)", text):
        return f"Did you mean {pin[1]}=={pin[2]}?"
    return "Write one to an item: NAME, NAME==1.2 or NAME[extra]>=1.2."


def _lines(text: str, file: str) -> Iterator[Node]:
    """The lines as pip reads them: joined after a backslash, without comments. The lock has hashes of its own."""
    parts: list[str] = []
    count = 0
    for number, line in enumerate([*text.split("\n"), ""], 1):
        line = _COMMENT.sub("", line).rstrip()
        parts.append(line.removesuffix("\\"))
        if line.endswith("\\"):
            continue
        if content := _HASH.sub("", " ".join("".join(parts).split())):
            place = Place(file, number - len(parts) + 1)
            if (count := count + 1) > limits.ITEMS:
                raise Mistake(place, f"The file has more requirements than the limit of {limits.ITEMS:,}.")
            yield Node(place, content)
        parts = []


def _requirements(node: Node, info: ValidationInfo) -> tuple[str, ...]:
    includes = [Node(item.place, "-r " + item.word("`requirements`")) for item in node.listed()]
    return _read(includes, context(info), including=())


def _read(lines: list[Node], reading: Reading, including: tuple[str, ...]) -> tuple[str, ...]:
    """The requirements on these lines, which are from the last file in `including`."""
    found: dict[str, None] = {}
    for line in lines:
        with reading.mistakes.gathered():
            text = line.word("a requirement")
            include = _INCLUDE.fullmatch(text)
            with located(line):
                if include is None:
                    found[read_package(text)] = None
                    continue
                name = _included(include[1].strip("\"'"), reading, including)
                content = "" if name in reading.requirements else read_text(reading.folder / name)
            if name not in reading.requirements:
                inner = list(_lines(content, str(reading.folder / name)))
                reading.requirements[name] = _read(inner, reading, (*including, name))
            found |= dict.fromkeys(reading.requirements[name])
    if len(found) > limits.ITEMS:
        raise Mistake(lines[0].place, f"These files have more requirements than the limit of {limits.ITEMS:,}.")
    return tuple(found)


def _included(text: str, reading: Reading, including: tuple[str, ...]) -> str:
    if "://" in text:
        raise InputError(f"{quoted(text)} is a URL. Save the file beside the matrix file.")
    name = project_path(posixpath.join(posixpath.dirname(including[-1]) if including else "", text), reading.folder)
    if name in including:
        raise InputError(f"{quoted(name)} includes itself.")
    if len(including) >= limits.NESTING:
        raise InputError(f"Requirements files are nested deeper than the limit of {limits.NESTING} levels.")
    return name


Package = Annotated[str, read_with(read_package)]
Requirements = Annotated[tuple[str, ...], PlainValidator(_requirements, json_schema_input_type=tuple[str, ...])]
