"""Holds what was measured against what the labels and the tables of `check` say."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from generator.audit.report import Measured
from generator.core import labels
from generator.core.errors import InputError
from generator.core.findings import Finding, has_error
from generator.core.platform import NO_CUDA
from generator.core.versions import matches, series
from generator.cuda.releases import minimum_driver
from generator.hardware.cpus import parse_cpu
from generator.hardware.gpus import parse_gpu
from generator.solver.options import gpu_code
from generator.solver.query import Query
from generator.solver.verdict import check
from generator.verify.evidence import LevelResult

_REMEDY = "The measurement holds. If this is the framework's own release, the tables need correcting."


def with_findings(level: LevelResult, findings: list[Finding]) -> LevelResult:
    status = "failed" if has_error(findings) else level.status
    return replace(level, status=status, findings=(*level.findings, *findings))


def against_labels(level: LevelResult, claimed: Mapping[str, str]) -> Iterator[Finding]:
    """The files may be right and the loader still pick others."""
    loaded, promised = level.facts.get("cudnn"), claimed.get(labels.CUDNN)
    if loaded and promised and not matches(str(loaded), series(promised)):
        yield Finding("cudnn-mismatch", "error", f"The process loaded cuDNN {loaded}, but the label says {promised}.")
    libraries = level.facts.get("libraries")
    by_name: dict[str, list[str]] = {}
    for path in map(str, libraries if isinstance(libraries, list) else ()):
        by_name.setdefault(path.rpartition("/")[2].partition(".so")[0], []).append(path)
    for name, paths in by_name.items():
        if len(paths) > 1:
            yield Finding("duplicate-library", "warning", f"The process loaded {name} twice: {', '.join(paths)}.")


def against_tables(name: str, level: LevelResult, measured: Measured) -> Iterator[Finding]:
    if not measured.framework:
        return
    cuda = measured.cuda or NO_CUDA
    query = Query(measured.framework, measured.version, cuda, measured.cudnn, measured.python, measured.arch)
    try:
        if name == "static":
            differences = list(_static_differences(query, measured))
        elif name == "old-cpu" and level.ran:
            differences = _verdicts_differ(query.on(cpu=parse_cpu(level.facts["cpu"])), level, "illegal-instruction")
        elif name == "gpu" and "capability" in level.facts:
            query = query.on(gpus=(parse_gpu(str(level.facts["capability"])),))
            differences = _verdicts_differ(query, level, "gpu-arch-unsupported")
        else:
            return
    except InputError:  # A foreign image's versions may be ones that the tables cannot even read.
        return
    yield from (Finding("tables-contradicted", "warning", difference, _REMEDY) for difference in differences)


def _static_differences(query: Query, measured: Measured) -> Iterator[str]:
    if not measured.cuda:
        return
    expected = gpu_code(query)
    if expected and measured.gpu_code and set(expected) != set(measured.gpu_code):
        yield f"The binaries hold {' '.join(measured.gpu_code)}, but the tables expect {' '.join(expected)}."
    floor = minimum_driver(measured.cuda)
    if floor and measured.min_driver and measured.min_driver != floor:
        yield f"The binaries need driver {measured.min_driver}, but the tables expect {floor}."


def _verdicts_differ(query: Query, level: LevelResult, code: str) -> list[str]:
    where = level.facts["cpu"] if query.machine.cpu else f"compute capability {level.facts['capability']}"
    foreseen = [finding for finding in check(query) if finding.code == code]
    if level.status == "passed" and has_error(foreseen):
        return [f"The probe passed on {where}, but `check` says: {foreseen[0].message}"]
    if not foreseen and any(finding.code == code for finding in level.findings):
        return [f"The probe failed on {where}, which `check` allows."]
    return []
