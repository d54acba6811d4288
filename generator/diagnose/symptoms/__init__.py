"""What logs say and what it means, as data: words.toml, and the symptoms in the other files here.

"Adding a symptom" in docs/diagnosing.md describes their keys.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from generator.core.findings import codes
from generator.core.tables import table
from generator.diagnose.phrases import Phrase, expand

RANKS = ("cause", "sign", "notice", "detail", "quiet", "poison")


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
    names = sorted(path.stem for path in Path(__file__).parent.glob("*.toml") if path.stem != "words")
    found = []
    for row in (row for name in names for row in table(__file__, name)["symptom"]):
        phrases = {key: expand(row.get(key, ()), table(__file__, "words")) for key in ("match", "also", "unless")}
        code_lists = {key: tuple(row.get(key, ())) for key in ("causes", "follows")}
        found.append(Symptom(**row | phrases | code_lists))
    return tuple(found)
