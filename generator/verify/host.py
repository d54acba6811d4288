"""The probes in this Python, with no engine. What they show is never evidence for an image."""

import sys
from collections.abc import Sequence
from ctypes.util import find_library
from dataclasses import replace
from importlib.util import find_spec

from generator.components import frameworks, parse_framework
from generator.core.errors import MachineError
from generator.hardware.cpus import promised_cpu
from generator.verify.evidence import LevelResult
from generator.verify.levels import Prober, check_options
from generator.verify.model import Options, Result, not_run
from generator.verify.runners import HostRunner


def host_frameworks(names: Sequence[str]) -> list[str]:
    """The frameworks that are named, or else all that this Python has."""
    chosen = [parse_framework(name).name for name in names]
    if not chosen:
        chosen = [name for name, each in frameworks().items() if each.module and _installed(each.module)]
        chosen += ["cuda"] if _has_cuda() else []
    if not chosen:
        raise MachineError(f"{sys.executable} has no framework and no CUDA.", "Run this in the Python that has one.")
    return list(dict.fromkeys(chosen))


def _installed(module: str) -> bool:
    spec = find_spec(module)
    return bool(spec and spec.origin)  # A mere folder of that name has no origin.


def _has_cuda() -> bool:
    return bool(find_library("cudart") or (find_spec("nvidia") and find_spec("nvidia.cudnn")))


def check_host(framework: str, options: Options) -> Result:
    name, runner = f"host:{framework}", HostRunner()
    check_options(options, name, runner.arch)
    prober = Prober(name, runner, framework, options)
    cpu = prober.cpu()
    levels = {
        "static": LevelResult("not-applicable", "There is no image to read."),
        "cpu": cpu,
        "old-cpu": prober.old_cpu(promised_cpu(runner.arch), cpu),
        "gpu": _unpromised(prober.gpu(), options),
    }
    return Result(name, levels, prober.measured)


def _unpromised(gpu: LevelResult, options: Options) -> LevelResult:
    """Nothing has promised that this host has a GPU, or that its framework was built for one."""
    for finding in gpu.findings:
        reason = finding.message.partition(": ")[2]
        if finding.code == "gpu-not-exposed":
            return not_run(reason, finding.code if options.gpu else None, finding.remedy)
        if finding.code == "cpu-only-build" and not options.gpu:
            return replace(gpu, status="not-applicable", reason=reason, findings=())
    return gpu
