"""Holds what was measured against what the labels and the tables of `check` say."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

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


def against_labels(level: LevelResult, claimed: Mapping[str, str]) -> Iterator[Finding]:
    """Compares the libraries that the probe loaded with the labels. The loader may pass over the right files."""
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
    # A foreign image's versions may be ones that the tables cannot even read.
    with suppress(InputError):
        for difference in _differences(name, level, measured, query):
            yield Finding("tables-contradicted", "warning", difference, _REMEDY)


def _differences(name: str, level: LevelResult, measured: Measured, query: Query) -> Iterator[str]:
    if name == "static" and measured.cuda:
        expected, floor = gpu_code(query), minimum_driver(measured.cuda)
        if expected and measured.gpu_code and set(expected) != set(measured.gpu_code):
            yield f"The binaries hold {' '.join(measured.gpu_code)}, but the tables expect {' '.join(expected)}."
        if floor and measured.min_driver and measured.min_driver != floor:
            yield f"The binaries need driver {measured.min_driver}, but the tables expect {floor}."
    elif name == "old-cpu" and level.ran:
        cpu = level.facts["cpu"]
        yield from _verdicts_differ(query.on(cpu=parse_cpu(cpu)), level, "illegal-instruction", cpu)
    elif name == "gpu" and (capability := level.facts.get("capability")):
        query = query.on(gpus=(parse_gpu(str(capability)),))
        yield from _verdicts_differ(query, level, "gpu-arch-unsupported", f"compute capability {capability}")


def _verdicts_differ(query: Query, level: LevelResult, code: str, where: str) -> Iterator[str]:
    foreseen = [finding for finding in check(query) if finding.code == code]
    if level.status == "passed" and has_error(foreseen):
        yield f"The probe passed on {where}, but `check` says: {foreseen[0].message}"
    elif not foreseen and any(finding.code == code for finding in level.findings):
        yield f"The probe failed on {where}, which `check` allows."
