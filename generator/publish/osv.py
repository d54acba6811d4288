"""Runs osv-scanner against local copies of OSV's databases, so that no package's name leaves this machine.

It is not given the SBOM itself. From that it would look up a Debian package by its binary name, under which no advisory
is filed, and find nothing.
"""

import json
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from generator.core.errors import MachineError
from generator.core.files import cache_dir
from generator.core.programs import output_of

DATABASES = "OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY"
GET_DATABASES = f"Let osv-scanner download its databases, or set {DATABASES} to a folder with copies."


class Rating(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"


#: The lowest CVSS score of each.
SCORES = {Rating.LOW: 0.0, Rating.MEDIUM: 4.0, Rating.HIGH: 7.0, Rating.CRITICAL: 9.0}


class Subject(NamedTuple):
    """A package as OSV knows it."""

    #: With the release, for a distribution: `Debian:12`.
    ecosystem: str
    name: str
    version: str

    @property
    def database(self) -> str:
        return self.ecosystem.partition(":")[0]


@dataclass(frozen=True)
class Advisory:
    subject: Subject
    #: Every name of one vulnerability, a CVE first.
    ids: tuple[str, ...]
    summary: str
    #: None where nobody has rated it.
    rating: Rating | None
    fixed: tuple[str, ...]


@dataclass(frozen=True)
class Answer:
    advisories: list[Advisory]
    #: The packages that were looked up in a database which was there.
    scanned: set[Subject]
    #: The day of each database's file.
    databases: dict[str, str]


def program() -> str:
    if found := shutil.which("osv-scanner"):
        return found
    raise MachineError("Nothing was scanned: osv-scanner is not installed.", "Install version 2, as from conda-forge.")


def look_up(subjects: Collection[Subject]) -> Answer:
    """Raises MachineError unless the scanner ran and loaded a database."""
    given = os.environ.get(DATABASES)
    mode = ["--offline"] if given else ["--offline-vulnerabilities", "--download-offline-databases"]
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        command = [program(), "scan", "source", *mode, "--no-resolve", "--all-packages", "--all-vulns"]
        command += ["--format", "json", "--output", str(result)]
        # Within a file the scanner keeps one package of a name and version, such as uv of PyPI or of crates.io.
        for number, ecosystem in enumerate(sorted({one.ecosystem for one in subjects}) or [""]):
            packages = [{"package": one._asdict()} for one in subjects if one.ecosystem == ecosystem]
            (question := Path(folder, f"{number}.json")).write_text(json.dumps({"results": [{"packages": packages}]}))
            command += ["--lockfile", f"osv-scanner:{question}"]
        log, failure = output_of(*command, seconds=1800, env=os.environ | {DATABASES: given or str(cache_dir("osv"))})
        # A database that is missing changes neither the result nor, if another has a match, the exit status.
        loaded = re.findall(r"^Loaded (\S+) local db from (.+)$", log, re.MULTILINE)
        databases = {name: _day(Path(path)) for name, path in loaded if _has_advisories(Path(path))}
        if not databases or failure not in (None, "exit status 1", "exit status 127") or not result.exists():
            ending = "\n".join(log.splitlines()[-4:])
            problem = f"failed ({failure})" if databases else "has no database"
            raise MachineError(f"Nothing was scanned: osv-scanner {problem}.\n{ending}", GET_DATABASES)
        rows = [row for source in json.loads(result.read_bytes())["results"] for row in source["packages"]]
    answered = {Subject(*map(row["package"].get, Subject._fields)): row for row in rows}
    advisories = [_advisory(one, row, group) for one, row in answered.items() for group in row.get("groups", ())]
    return Answer(advisories, {one for one in answered if one.database in databases}, databases)


def _has_advisories(database: Path) -> bool:
    with zipfile.ZipFile(database) as archive:
        return any(name.endswith(".json") for name in archive.namelist())


def _day(path: Path) -> str:
    return f"{datetime.fromtimestamp(path.stat().st_mtime, UTC):%F}"


def _advisory(subject: Subject, row: Mapping[str, Any], group: Mapping[str, Any]) -> Advisory:
    """Joins the records that the scanner takes to be one vulnerability."""
    records = [record for record in row["vulnerabilities"] if record["id"] in group["ids"]]
    ids = sorted({*group["ids"], *(group.get("aliases") or ())}, key=lambda name: (not name.startswith("CVE-"), name))
    fixed = (
        event["fixed"]
        for record in records
        for affected in record.get("affected", ())
        if (affected["package"]["ecosystem"], affected["package"]["name"]) == (subject.ecosystem, subject.name)
        for span in affected.get("ranges", ())
        for event in span["events"]
        if "fixed" in event and span["type"] != "GIT"
    )
    text = next(filter(None, (record.get(key) for key in ("summary", "details") for record in records)), "")
    return Advisory(
        subject, tuple(ids), " ".join(text.split())[:200], _rating(group, records), tuple(dict.fromkeys(fixed))
    )


def _rating(group: Mapping[str, Any], records: list[dict[str, Any]]) -> Rating | None:
    """Goes by the CVSS score, or else by the word of the advisory's own database."""
    if score := group.get("max_severity"):
        return [rating for rating, lowest in SCORES.items() if float(score) >= lowest or rating is Rating.LOW][-1]
    words = {str(record.get("database_specific", {}).get("severity")).lower() for record in records}
    return next((x for x in reversed(Rating) if x in words or (x is Rating.MEDIUM and "moderate" in words)), None)
