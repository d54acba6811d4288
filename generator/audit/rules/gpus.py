"""The verdict on each GPU that was asked for, and on the driver."""

import posixpath
import re
from collections.abc import Iterator

from generator import solver
from generator.audit import stack, support
from generator.audit.rules.subject import Subject, some
from generator.core import versions
from generator.core.findings import Finding, Severity

_NO_CODE, _OLD_DRIVER = "gpu-arch-unsupported", "driver-too-old"
_CONSTRAINT = re.compile(r"(cuda|driver)(>=|<=|>|<|=)(\d{1,6}(?:\.\d{1,6})*)")


def judge(subject: Subject) -> Iterator[Finding]:
    for gpu in subject.gpus:
        yield from _required_code(subject, gpu)
        yield from _optional_code(subject, gpu)
    if subject.driver and subject.gpu_stacks:
        yield from _driver_floor(subject, subject.driver)
    if subject.driver:
        yield from _start_conditions(subject, subject.driver)


def _describe(code: list[support.Code]) -> str:
    return some((f"{posixpath.basename(each.path)} (holds {' '.join(each.targets)})" for each in code), 3)


def _required_code(subject: Subject, gpu: solver.Gpu) -> Iterator[Finding]:
    required = [code for code in subject.code if not code.optional]
    lacking = [code for code in required if solver.serves(code.targets, gpu.capability) is None]
    compiled = [code for code in required if solver.serves(code.targets, gpu.capability) == "ptx"]
    if not subject.gpu_stacks:
        yield Finding(
            _NO_CODE, "error", f"Nothing in the image uses CUDA, so nothing runs on {gpu}.", "Use a CUDA image."
        )
    elif not required:
        message = f"No library in the image holds GPU code, so its files cannot tell whether it serves {gpu}."
        yield Finding(_NO_CODE, "warning", message, "Run `test --gpu` on that GPU.")
    elif lacking:
        message = f"No machine code or usable PTX for {gpu} in {_describe(lacking)}."
        yield Finding(_NO_CODE, "error", message, "Use a build with code for this GPU; `check --gpu` finds one.")
    elif compiled:
        message = (
            f"{gpu} is served only by PTX in {_describe(compiled)}: the driver compiles it at the first run, slowly."
        )
        yield Finding(_NO_CODE, "warning", message, "Prefer a build with machine code for it, or keep CUDA_CACHE_PATH.")
        yield from _ptx_driver(subject, gpu, compiled)


def _ptx_driver(subject: Subject, gpu: solver.Gpu, compiled: list[support.Code]) -> Iterator[Finding]:
    """Minor-version compatibility does not cover PTX."""
    main = subject.gpu_stacks[0]
    cuda = main.install.cuda if main.install and all(code.own for code in compiled) else None
    cuda = cuda or main.cuda
    needed = cuda and solver.paired_driver(cuda)
    if subject.driver and needed and versions.numbers(subject.driver)[0] < versions.numbers(needed)[0]:
        message = f"Driver {subject.driver} cannot compile the PTX of CUDA {cuda}, on which {gpu} depends."
        yield Finding(_OLD_DRIVER, "error", message, f"Upgrade the driver to {needed} or later.")


def _optional_code(subject: Subject, gpu: solver.Gpu) -> Iterator[Finding]:
    if support.serves(subject.code, gpu.capability) is None:
        return
    counted = {code.path for code in subject.code}
    others = [path for path in stack.cuda_users(subject.image) if path not in counted]
    extras = [support.code_in(path, subject.image.binaries[path].gpu_code) for path in others]
    optional = [code for code in subject.code if code.optional] + [code for code in extras if code.targets]
    if lacking := [code for code in optional if solver.serves(code.targets, gpu.capability) is None]:
        message = f"{gpu} is served, but not by these optional libraries: {_describe(lacking)}."
        yield Finding(_NO_CODE, "warning", message, "Only the features that call them fail.")


def _driver_floor(subject: Subject, driver: str) -> Iterator[Finding]:
    floor = subject.measured.min_driver
    if floor is None:
        message = f"The image does not tell its CUDA release, or it is unknown, so driver {driver} was not judged."
        yield Finding(_OLD_DRIVER, "warning", message, "Run `test --gpu` on that driver.")
    elif versions.older(driver, floor):
        message = f"The image's CUDA needs driver {floor} or later, not {driver}."
        yield Finding(_OLD_DRIVER, "error", message, "Upgrade the driver, or use an image with an older CUDA.")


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
        yield Finding(_OLD_DRIVER, severity, message, "Upgrade the driver, or run with -e NVIDIA_DISABLE_REQUIRE=true.")


def _holds(term: str, driver: str) -> bool | None:
    """None for what depends on the GPU."""
    found = _CONSTRAINT.fullmatch(term)
    if not found:
        return None
    subject, operator, bound = found.groups()
    if subject == "cuda":
        paired = solver.paired_driver(bound)
        return not versions.older(driver, paired.partition(".")[0]) if paired and operator == ">=" else None
    ours, theirs = versions.numbers(driver)[0], versions.numbers(bound)[0]
    return ("<" if ours < theirs else ">" if ours > theirs else "=") in operator
