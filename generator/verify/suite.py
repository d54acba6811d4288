"""The `test` command, as a function."""

import sys
from collections.abc import Sequence
from ctypes.util import find_library
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from generator.build.current import Built
from generator.components import frameworks, parse_framework
from generator.core.errors import FactoryError, MachineError
from generator.core.findings import Finding
from generator.engine import Engine
from generator.hardware.cpus import promised_cpu
from generator.verify.evidence import LEVELS, LevelResult
from generator.verify.levels import Prober
from generator.verify.model import Options, Result, not_run
from generator.verify.runners import HostRunner
from generator.verify.selection import select

_DEFAULTS = Options()


def run_tests(
    names: Sequence[str] = (),
    options: Options = _DEFAULTS,
    *,
    matrix: Path = Path("images.yaml"),
    host: bool = False,
    engine: Engine | None = None,
) -> list[Result]:
    """Runs every level that this machine allows, and keeps the evidence.

    `names` are images, or selections from `matrix`; none means all that the engine can run. With `host` they are
    frameworks, probed in this Python. A fault in an image is a finding in its result, never an exception.
    """
    if host:
        return [_check_host(framework, options) for framework in host_frameworks(names)]
    engine = engine or Engine.connect()
    subjects = select(engine, names, matrix)
    for subject in subjects:
        if subject.image:
            options.check(subject.reference, subject.image.arch)
    return [_check(engine, subject, options) for subject in subjects]


def _check(engine: Engine, subject: Built, options: Options) -> Result:
    from generator.verify.image import check_image  # --host does without audit and what it depends on.

    try:
        problem = subject.problem()
        if not problem:
            assert subject.image
            return check_image(engine, subject.reference, subject.image, options)
    except MachineError:
        raise
    except FactoryError as error:  # This image is unreadable, or its labels are. The others go on.
        problem = Finding("not-tested", "error", error.message, error.remedy)
    # No level has run, so the image's evidence stays as it is.
    levels = dict.fromkeys(LEVELS, not_run(problem.message))
    return Result(subject.reference, levels | {"static": not_run(problem.message, problem.code, problem.remedy)})


def host_frameworks(names: Sequence[str]) -> list[str]:
    """Lists the frameworks that are named, or else all that this Python has."""
    chosen = [parse_framework(name).name for name in names]
    if not chosen:
        modules = {name: find_spec(each.module) for name, each in frameworks().items() if each.module}
        chosen = [name for name, spec in modules.items() if spec and spec.origin]  # A mere folder has no origin.
        if find_library("cudart") or (find_spec("nvidia") and find_spec("nvidia.cudnn")):
            chosen.append("cuda")
    if not chosen:
        raise MachineError(f"{sys.executable} has no framework and no CUDA.", "Run this in the Python that has one.")
    return list(dict.fromkeys(chosen))


def _check_host(framework: str, options: Options) -> Result:
    """Probes a framework in this Python, with no engine. That is never evidence for an image."""
    prober = Prober(f"host:{framework}", HostRunner(), framework, options)
    options.check(prober.name, HostRunner.arch)
    cpu = prober.cpu()
    old_cpu, gpu = prober.old_cpu(promised_cpu(HostRunner.arch), cpu), prober.gpu()
    # Nothing has promised that this host has a GPU, or that its framework was built for one.
    for finding in gpu.findings:
        reason = finding.details.get("reported", finding.message)
        if finding.code == "gpu-not-exposed":
            gpu = not_run(reason, finding.code if options.gpu else None, finding.remedy)
        elif finding.code == "cpu-only-build" and not options.gpu:
            gpu = replace(gpu, status="not-applicable", reason=reason, findings=())
    static = LevelResult("not-applicable", "There is no image to read.")
    return Result(prober.name, {"static": static, "cpu": cpu, "old-cpu": old_cpu, "gpu": gpu}, prober.measured)
