"""What logs say and what it means, as data: words.toml, and the symptoms in the other files here.

phrases.py describes the phrases, values.toml their values, and words.toml the lists that they share. A symptom has:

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

Add a new symptom's line to tests/diagnose/data/samples.toml as well, and any harmless look-alike under `none`.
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
