"""What an image's evidence adds to its offer."""

import re
from typing import Any

from generator.catalog.index import HARDWARE, Notice, TestedOn
from generator.core.waivers import WAIVED
from generator.verify.evidence import Evidence, without_convolution


def tested_on(evidence: Evidence) -> TestedOn:
    def fact(level: str, name: str) -> str | None:
        result = evidence.standing(level)
        value = result.facts.get(name)
        return value if result.status == "passed" and isinstance(value, str) and re.fullmatch(HARDWARE, value) else None

    return TestedOn(fact("gpu", "device"), fact("gpu", "driver"), fact("old-cpu", "cpu"))


def results_of(evidence: Evidence) -> dict[str, Any]:
    """The members of an `Offer` that tell of its tests."""
    return {
        "levels": evidence.statuses,
        "without_convolution": tuple(without_convolution(evidence.levels)),
        "tested_on": tested_on(evidence),
        "warnings": tuple(Notice(each.code, each.message, each.details.get(WAIVED)) for each in evidence.warnings),
    }
