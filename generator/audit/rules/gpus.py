"""The verdict on each GPU that was asked for, and on the driver."""

import operator
import posixpath
import re
from collections.abc import Iterator

from generator.audit import stack, support
from generator.audit.rules.subject import Subject
from generator.core import versions
from generator.core.findings import Finding, Severity
from generator.core.text import some
from generator.cuda.code import serves
from generator.cuda.releases import ptx_driver
from generator.hardware.fit import NO_CODE, OLD_DRIVER, cautions, fit
from generator.hardware.gpus import Gpu

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt, "=": operator.eq}
_CONSTRAINT = re.compile(r"(cuda|driver)(>=|<=|>|<|=)(\d{1,6}(?:\.\d{1,6})*)")


def judge(subject: Subject) -> Iterator[Finding]:
    machine, requirements = subject.machine, subject.requirements
    if subject.gpu_stacks:
        yield from fit(requirements, machine).findings
        yield from cautions(machine, subject.image.arch)
    for gpu in machine.gpus:
        if not subject.gpu_stacks:
            message = f"Nothing in the image uses CUDA, so nothing runs on {gpu}."
            yield Finding(NO_CODE, "error", message, "Use a CUDA image.")
        elif not requirements.reach(gpu):
            message = f"No library in the image holds GPU code, so its files cannot tell whether it serves {gpu}."
            yield Finding(NO_CODE, "warning", message, "Run `test --gpu` on that GPU.")
        elif requirements.code_for(gpu):
            yield from _optional_code(subject, gpu)
    if machine.driver and subject.gpu_stacks and requirements.driver is None:
        message = (
            f"The image does not tell its CUDA release, or it is unknown, so driver {machine.driver} was not judged."
        )
        yield Finding(OLD_DRIVER, "warning", message, "Run `test --gpu` on that driver.")
    if machine.driver:
        yield from _start_conditions(subject, machine.driver)


def _describe(code: list[support.Code]) -> str:
    return some((f"{posixpath.basename(each.path)} (holds {' '.join(each.targets)})" for each in code), 3)


def _optional_code(subject: Subject, gpu: Gpu) -> Iterator[Finding]:
    counted = {code.path for code in subject.code}
    others = [path for path in stack.cuda_users(subject.image) if path not in counted]
    extras = [support.code_in(path, subject.image.binaries[path].gpu_code) for path in others]
    optional = [code for code in subject.code if code.optional] + [code for code in extras if code.targets]
    if lacking := [code for code in optional if serves(code.targets, gpu.capability) is None]:
        message = f"{gpu} is served, but not by these optional libraries: {_describe(lacking)}."
        yield Finding(NO_CODE, "warning", message, "Only the features that call them fail.")


def _start_conditions(subject: Subject, driver: str) -> Iterator[Finding]:
    """NVIDIA_REQUIRE_*: a space means or, a comma means and."""
    if subject.image.env.get("NVIDIA_DISABLE_REQUIRE", "").lower() in ("1", "t", "true"):
        return
    for name, value in subject.image.env.items():
        if not name.startswith("NVIDIA_REQUIRE_") or not value.split():
            continue
        choices = [[_holds(term, driver) for term in choice.split(",")] for choice in value.split()]
        if any(all(terms) for terms in choices) or not _CONSTRAINT.search(value):
            continue
        depends_on_gpu = any(False not in terms for terms in choices)
        severity: Severity = "warning" if depends_on_gpu else "error"
        message = f"{name} makes the container toolkit refuse to start the image on driver {driver}"
        message += ", except on the brands of GPU that it lists." if depends_on_gpu else "."
        yield Finding(OLD_DRIVER, severity, message, "Upgrade the driver, or run with -e NVIDIA_DISABLE_REQUIRE=true.")


def _holds(term: str, driver: str) -> bool | None:
    """Whether a driver meets one condition; None where that depends on the GPU."""
    found = _CONSTRAINT.fullmatch(term)
    if not found:
        return None
    subject, comparison, bound = found.groups()
    if subject == "driver":
        return bool(_COMPARISONS[comparison](versions.numbers(driver)[0], versions.numbers(bound)[0]))
    branch = ptx_driver(bound)
    return not versions.older(driver, branch) if branch and comparison == ">=" else None
