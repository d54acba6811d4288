"""What the tag, the labels and the environment say, against what is there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from generator.audit.rules import finding
from generator.audit.rules.subject import Subject
from generator.components import frameworks
from generator.core import labels, versions
from generator.core.findings import Finding, Severity
from generator.core.platform import NO_CUDA
from generator.oci.reference import Reference

_NUMBER = r"\d{1,5}(?:\.\d{1,5}){0,3}"
_IN_TAG = {
    "cuda": re.compile(r"(?:cuda[-_]?|/cuda:)((?:9|1\d)(?:\.\d{1,2})?)(?!\d)|\bcu(?:da)?(1\d)(\d)\b"),
    # Without a number it is a claim only in NVIDIA's place for it, after the CUDA release.
    "cudnn": re.compile(r"cudnn[-_]?([5-9](?:\.\d{1,3}){0,3})(?!\d)|(?<=\.\d-)cudnn\b"),
    "python": re.compile(r"\bpy(?:thon)?(3\.\d{1,2})\b"),
}
_LABELS = {labels.CUDA: "cuda", labels.CUDNN: "cudnn", labels.PYTHON: "python", labels.VERSION: "version"}
#: Set by NVIDIA's base images, and so inherited by images that have since installed something else.
_INHERITED = {
    "CUDA_VERSION": "cuda",
    "CUDNN_VERSION": "cudnn",
    "NV_CUDNN_VERSION": "cudnn",
    "com.nvidia.cudnn.version": "cudnn",
}
_NAMES = {"cuda": "CUDA", "cudnn": "cuDNN", "python": "Python"}
_MISMATCHES = {"cuda": "cuda-mismatch", "cudnn": "cudnn-mismatch"}


@dataclass(frozen=True)
class Claim:
    source: str
    subject: str
    #: Empty for any version.
    value: str
    severity: Severity = "error"


def claims(subject: Subject) -> Iterator[Claim]:
    image = subject.image
    # A repository's name promises nothing, except NVIDIA's own `cuda:12.8.0`.
    reference = Reference.parse(subject.reference)
    repository, tag = reference.name.rpartition("/")[2], (reference.tag or "").lower()
    for name, pattern in _IN_TAG.items():
        if found := pattern.search(f"/cuda:{tag}" if repository == "cuda" else tag):
            yield Claim("The tag", name, ".".join(filter(None, found.groups())))
    if re.search(r"\bcpu\b", tag) and "cu" not in tag:
        yield Claim("The tag", "cuda", NO_CUDA, "warning")
    if subject.installs and (found := re.match(rf"{subject.installs[0].framework.name}-({_NUMBER})", tag)):
        yield Claim("The tag", "version", found[1])
    for key, value in (image.env | image.labels).items():
        found = re.match(rf"{NO_CUDA}$|{_NUMBER}", value)
        if found and key in _LABELS:
            yield Claim(f"The label {key}", _LABELS[key], found[0], "warning" if value == NO_CUDA else "error")
        elif found and key in _INHERITED:
            yield Claim(key, _INHERITED[key], found[0], "warning")


def judge(subject: Subject) -> Iterator[Finding]:
    claimed = subject.image.labels.get(labels.FRAMEWORK)
    if claimed in frameworks() and frameworks()[claimed].versioned and claimed != subject.measured.framework:
        yield finding("claim_of_framework", label=labels.FRAMEWORK, framework=claimed)
    reported = set()
    for claim in sorted(claims(subject), key=lambda claim: claim.severity):
        if claim.subject not in reported and (verdict := _verdict(subject, claim)):
            reported.add(claim.subject)
            yield verdict


def _verdict(subject: Subject, claim: Claim) -> Finding | None:
    measured = subject.measured
    name = _NAMES.get(claim.subject) or measured.framework or "version"
    says = f"{claim.source} says {name} {claim.value}".rstrip()
    used: str | None = getattr(measured, claim.subject)
    if claim.value == NO_CUDA:
        return finding("claim_of_cpu", source=claim.source, name=name) if used else None
    value = versions.series(claim.value) if claim.subject == "cuda" else claim.value
    family = {"cuda": "cudart", "cudnn": "cudnn"}.get(claim.subject)
    present = [*filter(None, [used]), *(subject.versions_of(family) if family else ())]
    code = _MISMATCHES.get(claim.subject)
    if present and not any(versions.overlap(value, version) for version in present):
        return finding("claim_differs", claim.severity, code, says=says, present=present)
    if used and not versions.overlap(value, used):
        return finding("claim_unused", code=code, says=says, user=measured.framework or "the image", used=used)
    if present or family is None or _may_be_static(subject, family):
        return None
    code = "cudnn-missing" if family == "cudnn" else "cuda-library-missing"
    return finding("claim_differs", claim.severity, code, says=says, present="none")


def _may_be_static(subject: Subject, family: str) -> bool:
    """Whether a library may be linked in: nvcc does so with the runtime, and some frameworks once did with cuDNN."""
    if family == "cudart":
        return bool(subject.code)
    return any(
        each.for_gpu and versions.older(each.version or "99", each.framework.binaries.shared_cudnn_since)
        for each in subject.installs
    )
