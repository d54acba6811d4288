"""The probes in this Python, with no engine. What they show is never evidence for an image."""

import sys
from collections.abc import Sequence
from ctypes.util import find_library
from dataclasses import replace
from importlib.util import find_spec

from generator.core.errors import InputError, MachineError
from generator.matrix import framework_name
from generator.matrix.spec import FRAMEWORKS
from generator.verify.evidence import LevelResult
from generator.verify.levels import Prober, check_options, promised_cpu
from generator.verify.model import Options, Result, not_run
from generator.verify.targets import HostTarget

_MODULES = {name: name for name in FRAMEWORKS if name not in ("cuda", "exla")} | {"pytorch": "torch"}


def host_frameworks(names: Sequence[str]) -> list[str]:
    """The frameworks that are named, or else all that this Python has."""
    for name in names:
        if not framework_name(name):
            raise InputError(f"{name!r} is no framework.", f"With --host, name any of: {', '.join(FRAMEWORKS)}.")
    chosen = [framework for name in names if (framework := framework_name(name))]
    chosen = chosen or [name for name, module in _MODULES.items() if _installed(module)] + ["cuda"] * _has_cuda()
    if not chosen:
        raise MachineError(f"{sys.executable} has no framework and no CUDA.", "Run this in the Python that has one.")
    return list(dict.fromkeys(chosen))


def _installed(module: str) -> bool:
    spec = find_spec(module)
    return bool(spec and spec.origin)  # A mere folder of that name has no origin.


def _has_cuda() -> bool:
    return bool(find_library("cudart") or (find_spec("nvidia") and find_spec("nvidia.cudnn")))


def check_host(framework: str, options: Options) -> Result:
    name, target = f"host:{framework}", HostTarget()
    check_options(options, name, target.arch)
    prober = Prober(name, target, framework, options)
    cpu = prober.cpu()
    levels = {
        "static": LevelResult("not-applicable", "There is no image to read."),
        "cpu": cpu,
        "old-cpu": prober.old_cpu(promised_cpu(target.arch), cpu),
        "gpu": _excused(prober.gpu(), options),
    }
    return Result(name, levels, prober.measured)


def _excused(gpu: LevelResult, options: Options) -> LevelResult:
    """Nothing has promised that this host has a GPU, or that its framework was built for one."""
    for finding in gpu.findings:
        reason = finding.message.partition(": ")[2]
        if finding.code == "gpu-not-exposed":
            return not_run(reason, finding.code if options.gpu else None, finding.remedy)
        if finding.code == "cpu-only-build" and not options.gpu:
            return replace(gpu, status="not-applicable", reason=reason, findings=())
    return gpu
