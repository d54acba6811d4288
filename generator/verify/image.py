"""Every level on one image, and the evidence that follows."""

import platform
import time
from dataclasses import replace
from typing import Any

from generator.audit.auditing import audit
from generator.audit.report import Measured
from generator.components import frameworks
from generator.core import labels
from generator.core.findings import Finding
from generator.core.platform import ARCHES, arch_name
from generator.core.versions import older
from generator.engine import Engine
from generator.engine.attach import attach_method
from generator.engine.platforms import can_run
from generator.hardware.cpus import Cpu, promised_cpu
from generator.hardware.machine import Machine
from generator.oci.image import Image
from generator.verify import evidence
from generator.verify.claims import against_labels, against_tables
from generator.verify.evidence import Evidence, LevelResult
from generator.verify.levels import Prober
from generator.verify.model import Options, Result, not_run
from generator.verify.promise import counted
from generator.verify.runners import ContainerRunner

_OLDEST_PYTHON = "3.7"


def check_image(engine: Engine, reference: str, image: Image, options: Options) -> Result:
    """Audits and probes an image, and adds the results to its evidence."""
    began = time.monotonic()
    report = audit(image, reference, Machine.named(image.made_for_gpus), engine.facts.arch)
    static = LevelResult("passed", seconds=time.monotonic() - began).with_findings(report.findings)
    probed, on_cpus = _probe(engine, reference, image, report.measured, options)
    levels = {
        name: level.with_findings([*against_labels(level, image.labels), *against_tables(name, level, report.measured)])
        for name, level in {"static": static, **probed}.items()
    }
    facts = report.measured.to_json() | on_cpus
    proven = dict(levels)
    if levels["old-cpu"].ran:
        proven["old-cpu"] = counted(levels["old-cpu"], _promised(image), evidence.load(image.key), on_cpus["cpus"])
        standing = [each for each in proven["old-cpu"].findings if each.code == "earlier-failure"]
        levels["old-cpu"] = levels["old-cpu"].with_findings([replace(each, severity="warning") for each in standing])
    return Result(reference, levels, facts, evidence.save(Evidence(image.key, reference, proven, facts)))


def _promised(image: Image) -> Cpu:
    return promised_cpu(image.arch, image.labels.get(labels.CPU))


def _probe(
    engine: Engine, reference: str, image: Image, measured: Measured, options: Options
) -> tuple[dict[str, LevelResult], dict[str, Any]]:
    claimed = image.labels.get(labels.FRAMEWORK)
    framework = claimed if claimed in frameworks() else measured.framework
    no_gpu = _why_no_gpu(engine, image, bool(measured.cuda) or image.has_cuda, options)
    too_old = measured.python and older(measured.python, _OLDEST_PYTHON)
    if image.arch not in ARCHES or not can_run(engine, image.arch):
        reason = f"This engine cannot run {image.arch} images."
        cpu = not_run(reason, "cannot-probe", f"Use an {image.arch} engine, or register qemu with binfmt_misc.")
    elif not framework or not measured.python_path or too_old:
        lacking = "Python 3.7 or later" if framework else "known framework and no CUDA"
        reason = f"The image holds no {lacking}, so no probe can run."
        cpu = not_run(reason).with_findings([Finding("cannot-probe", "warning", reason)])
    else:
        prober = Prober(reference, ContainerRunner(engine, image, measured.python_path), framework, options)
        cpu = prober.cpu()
        if engine.facts.arch == arch_name(platform.machine()):
            old_cpu = prober.old_cpu(_promised(image), cpu)
        else:
            old_cpu = not_run(f"This machine's qemu cannot run on an {engine.facts.arch} engine.")
        return {"cpu": cpu, "old-cpu": old_cpu, "gpu": no_gpu or prober.gpu()}, prober.measured
    gpu = no_gpu or not_run(reason, "cannot-probe" if options.gpu else None)
    return {"cpu": cpu, "old-cpu": not_run(reason), "gpu": gpu}, {}


def _why_no_gpu(engine: Engine, image: Image, has_cuda: bool, options: Options) -> LevelResult | None:
    """The gpu level's result, where it is known without running anything."""
    code = "gpu-not-exposed" if options.gpu else None
    level = None
    if not attach_method(engine):
        reason = "No GPU: the engine has neither NVIDIA's container toolkit nor a CDI spec."
        level = not_run(reason, code, "Run this on a machine with a GPU; `doctor` says what this one lacks.")
    elif image.arch != engine.facts.arch and has_cuda:
        level = not_run(f"An emulated {image.arch} image cannot use this machine's GPU.", code)
    if not has_cuda:
        return LevelResult("not-applicable", "The image holds no CUDA.", level.findings if level else ())
    return level
