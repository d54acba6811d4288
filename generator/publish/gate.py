"""Decides from evidence whether an image may have tags."""

from generator.core.findings import Finding
from generator.verify.evidence import Evidence, convolution_findings


def gpu_untested(cuda: bool, evidence: Evidence | None) -> bool:
    return cuda and (evidence is None or evidence.statuses["gpu"] != "passed")


def judge(image: str, evidence: Evidence | None, *, cuda: bool, allow_untested_gpu: bool) -> list[Finding]:
    """`evidence` must be for exactly this image. An error forbids tags."""
    details = {"image": image}
    if evidence is None:
        message = f"{image} has no evidence: it was never tested, or has changed since."
        return [Finding("untested", "error", message, f"Run `test {image}`.", details)]
    findings = []
    for level, status in evidence.blockers(allow_untested_gpu=True).items():
        result = evidence.levels.get(level)
        if result and status == "failed":
            causes = [finding.message for finding in result.findings if finding.severity == "error"]
            message = f"{image} failed the {level} level" + (f": {causes[0]}" if causes else ".")
            findings.append(Finding("test-failed", "error", message, "Fix the cause, then build and test.", details))
        else:
            message = f"The {level} level has not run on {image}"
            message += f": {result.reason}" if result and result.reason else "."
            findings.append(Finding("untested", "error", message, f"Run `test {image}` where it can.", details))
    gpu = evidence.statuses["gpu"]
    if gpu == "not-run" or (cuda and gpu == "not-applicable"):
        remedy = "Test it on a GPU (`stage` carries it to another machine)"
        remedy += "." if allow_untested_gpu else ", or pass --allow-untested-gpu."
        message = f"{image} is not tested on a GPU."
        findings.append(Finding("gpu-untested", "warning" if allow_untested_gpu else "error", message, remedy, details))
    return findings + convolution_findings(image, evidence.levels)
