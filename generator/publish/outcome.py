"""What `stage`, `promote`, `publish` and `verify` report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from generator.core.findings import Finding, by_severity
from generator.distribution.client import StoredImage
from generator.oci.reference import Repository
from generator.publish import gate
from generator.verify.evidence import Evidence, statuses_of, without_convolution


@dataclass(frozen=True)
class Row:
    id: str
    #: REPOSITORY@DIGEST. None in a dry run of `publish`, which pushes nothing.
    reference: str | None
    cuda: bool
    evidence: Evidence | None
    tags: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, repository: Repository, image: StoredImage, evidence: Evidence | None, tags: tuple[str, ...] = ()
    ) -> "Row":
        return cls(image.id, f"{repository}@{image.digest}", image.has_cuda, evidence, tags)

    @property
    def levels(self) -> Mapping[str, str]:
        return statuses_of(self.evidence)

    @property
    def without_convolution(self) -> list[str]:
        return without_convolution(self.evidence.levels) if self.evidence else []

    @property
    def gpu_untested(self) -> bool:
        return gate.gpu_untested(self.cuda, self.evidence)

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "reference": self.reference,
            "tags": list(self.tags),
            "levels": self.levels,
            "without_convolution": self.without_convolution,
            "gpu_untested": self.gpu_untested,
        }


@dataclass
class Outcome:
    rows: list[Row] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    #: The bytes of the blobs that this run uploaded.
    uploaded: int = 0

    def to_json(self) -> dict[str, Any]:
        findings = [finding.to_json() for finding in by_severity(self.findings)]
        return {"images": [row.to_json() for row in self.rows], "uploaded": self.uploaded, "findings": findings}
