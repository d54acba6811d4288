"""From an image's name to the report on it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from generator import solver
from generator.audit.reading.archive import read_image
from generator.audit.report import Report
from generator.audit.rules import (
    binaries,
    builds,
    claims,
    driver_files,
    duplicates,
    entrypoint,
    gpus,
    linking,
    secrets,
    settings,
)
from generator.audit.rules.subject import Subject
from generator.core import progress
from generator.core.errors import InputError
from generator.core.findings import Finding, by_severity
from generator.engine import Engine, images
from generator.oci.stream import Malformed

_RULES = (gpus, binaries, driver_files, duplicates, linking, builds, claims, entrypoint, secrets, settings)
_REFERENCE = re.compile(r"[A-Za-z0-9\[][\w.:/@\[\]-]{0,500}", re.ASCII)
_MOST_OF_A_KIND = 25


def audit_image(engine: Engine, reference: str, *, gpus: Sequence[str] = (), driver: str | None = None) -> Report:
    """Pulls the image if the engine lacks it. Nothing in it is run."""
    question = solver.Query("cuda", gpus=tuple(gpus), driver=driver).normalised()
    if not _REFERENCE.fullmatch(reference) or "/../" in reference:
        raise InputError(
            f"{reference!r} is not an image's name.", "Give one such as nvidia/cuda:12.8.1-base-ubuntu24.04."
        )
    info = images.local_or_pulled(engine, reference)
    try:
        with progress.step(f"Reading {reference}"):
            # By id: a name without a tag would save the whole repository.
            image = read_image(images.save(engine, info.id), info.diff_ids)
    except Malformed as error:
        raise InputError(f"{reference} cannot be audited: {error}.", "Pull or build it again.") from error
    asked = tuple(map(solver.parse_gpu, question.gpus))
    return judge(Subject(image, reference, asked, question.driver, engine.facts.arch))


def judge(subject: Subject) -> Report:
    findings = dict.fromkeys(finding for rule in _RULES for finding in rule.judge(subject))
    return Report(subject.reference, subject.measured, tuple(_capped(by_severity(findings))))


def _capped(findings: Iterable[Finding]) -> Iterator[Finding]:
    seen: Counter[tuple[str, str]] = Counter()
    for finding in findings:
        seen[kind := (finding.code, finding.severity)] += 1
        if seen[kind] <= _MOST_OF_A_KIND:
            yield finding
        elif seen[kind] == _MOST_OF_A_KIND + 1:
            yield Finding(finding.code, finding.severity, "There are more of this kind.", "Fix these, and audit again.")
