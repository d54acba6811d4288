"""What logs say and what it means, as data: words.toml, and the symptoms in the other files here.

A symptom has:

    causes    finding codes, most likely first
    match     phrases (see phrases.py), any of which shows it
    rank      cause (the default): the line names what went wrong
              sign: the line may only be a consequence, so a `cause` comes before it
              notice: it may be harmless; a warning, and only where nothing else explains the log
              detail: no finding by itself; adds what it `says` to one
              quiet: shows that the notices in this log are beside the point
              poison: a fault that others follow from, such as a kernel's bug or a lost worker; quiet, and also
                      for signs of several causes
    says      a sentence that may quote the phrase's values
    remedy    in place of the first cause's own
    also      phrases of which one must be on the same line too
    unless    phrases that, on the same line, make it harmless
    follows   codes of which it is a mere consequence, where the log shows one of them
"""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from generator.core.findings import codes
from generator.diagnose.phrases import Phrase, expand

RANKS = ("cause", "sign", "notice", "detail", "quiet", "poison")
_WORDS = "words.toml"


@dataclass(frozen=True)
class Cause:
    means: str
    #: How to tell it from the other causes of a symptom.
    check: str
    remedy: str


@dataclass(frozen=True, eq=False)
class Symptom:
    causes: tuple[str, ...]
    match: tuple[Phrase, ...]
    also: tuple[Phrase, ...]
    unless: tuple[Phrase, ...]
    follows: tuple[str, ...]
    rank: str = "cause"
    says: str = ""
    remedy: str = ""


@cache
def causes() -> dict[str, Cause]:
    return {code: Cause(**row["explain"]) for code, row in codes().items() if "explain" in row}


@cache
def symptoms() -> tuple[Symptom, ...]:
    names = sorted(file.name for file in files(__name__).iterdir() if file.name.endswith(".toml"))
    words = _read(_WORDS)
    return tuple(
        Symptom(
            causes=tuple(row.pop("causes", ())),
            match=expand(row.pop("match"), words),
            also=expand(row.pop("also", ()), words),
            unless=expand(row.pop("unless", ()), words),
            follows=tuple(row.pop("follows", ())),
            **row,
        )
        for name in names
        if name != _WORDS
        for row in _read(name)["symptom"]
    )


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__name__).joinpath(name).read_text(encoding="utf-8"))
