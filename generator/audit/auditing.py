"""From an image to the report on it."""

from collections import Counter
from collections.abc import Iterable, Iterator

from generator.audit.reading.scanned import ScannedImage
from generator.audit.report import Report
from generator.audit.rules import binaries, claims, gpus, linking, secrets, settings
from generator.audit.rules.subject import Subject
from generator.core import progress
from generator.core.errors import InputError
from generator.core.findings import Finding, by_severity
from generator.engine import Engine, images
from generator.hardware.machine import Machine
from generator.oci.image import Image
from generator.oci.reference import Reference
from generator.oci.stream import Malformed

_RULES = (gpus, binaries, linking, claims, settings, secrets)
_MOST_OF_A_KIND = 25


def audit(image: Image, reference: str, machine: Machine, engine_arch: str | None = None) -> Report:
    """Reads an image from any source, and judges it for a machine. Nothing in it is run."""
    try:
        with progress.step(f"Reading {reference}"):
            scanned = ScannedImage(image)
    except Malformed as error:
        raise InputError(f"{reference} cannot be audited: {error}.", "Pull or build it again.") from error
    return judge(Subject(scanned, reference, machine, engine_arch))


def audit_in_engine(reference: str, machine: Machine) -> Report:
    """Audits the engine's image of this name, which is pulled if need be."""
    Reference.parse(reference)  # A mistyped name is reported even where there is no engine.
    engine = Engine.connect()
    return audit(images.local_or_pulled(engine, reference), reference, machine, engine.facts.arch)


def judge(subject: Subject) -> Report:
    """Applies every rule to an image that has been read."""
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
