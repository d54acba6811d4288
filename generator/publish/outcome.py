"""What `stage`, `promote`, `publish` and `verify` report."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from generator.core import labels
from generator.core.findings import Finding, by_severity
from generator.distribution.client import StoredImage
from generator.oci.image import Image
from generator.verify.evidence import Evidence, statuses_of, without_convolution


@dataclass(frozen=True)
class Row:
    id: str
    #: REPOSITORY@DIGEST. None in a dry run of `publish`, which pushes nothing.
    reference: str | None
    tags: tuple[str, ...]
    levels: Mapping[str, str]
    without_convolution: list[str]
    gpu_untested: bool

    @classmethod
    def of(cls, image: Image, evidence: Evidence | None, *tags: str, image_id: str | None = None) -> "Row":
        reference = image.reference if isinstance(image, StoredImage) else None
        levels = statuses_of(evidence)
        partial = without_convolution(evidence.levels) if evidence else []
        image_id = image_id or f"{image.labels[labels.TAG]}-{image.arch}"
        return cls(image_id, reference, tags, levels, partial, image.has_cuda and levels["gpu"] != "passed")


@dataclass
class Outcome:
    rows: list[Row] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    #: The bytes of the blobs that this run uploaded.
    uploaded: int = 0

    def to_json(self) -> dict[str, Any]:
        findings = [finding.to_json() for finding in by_severity(self.findings)]
        return {"images": [asdict(row) for row in self.rows], "uploaded": self.uploaded, "findings": findings}
