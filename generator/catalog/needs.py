"""What an image needs of a machine: by its measurements where there are any, else by the tables."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from generator.catalog.index import Needs, Support
from generator.core.errors import InputError
from generator.core.findings import Finding, has_error
from generator.core.versions import numbers
from generator.cuda.code import dotted
from generator.cuda.releases import known_toolkits
from generator.hardware.gpus import parse_gpu
from generator.matrix.spec import NO_CUDA
from generator.solver import Cpu, Gpu, Query, cpu_ladder, gpu_models, minimum_driver, paired_driver, parse_cpu, serves
from generator.solver.completions import best
from generator.solver.hardware_rules import NO_CODE


def needs_of(query: Query, measured: Mapping[str, Any], more_gpus: Iterable[Gpu] = ()) -> Needs:
    """`query` names exact versions, and the GPUs that the image was made for. `measured` is from its evidence."""
    query = query.normalised()
    features = _cpu_features(replace(query, gpus=()), measured.get("cpus", {}))
    if query.cuda in (NO_CUDA, None):
        return Needs("measured" if measured else "tables", cpu_features=features)
    kinds = {"unserved_gpus": None, "ptx_gpus": "ptx", "native_gpus": "native"}
    support = {capability: code for member, code in kinds.items() for capability in measured.get(member, ())}
    source = "measured" if support else "tables"
    floor = measured.get("min_driver") or minimum_driver(query.cuda)
    gpus = {}
    for capability in sorted({gpu.capability for gpu in (*gpu_models(), *more_gpus)}):
        gpu = parse_gpu(dotted(capability))
        if code := support.get(dotted(capability)) if source == "measured" else _tabled_support(query, gpu):
            floors = (floor, gpu.first_driver, _ptx_driver(query, gpu) if code == "ptx" else None)
            gpus[dotted(capability)] = Support(code, max(filter(None, floors), key=numbers, default=None))
    return Needs(source, floor, gpus, features)


def _verdict(query: Query) -> tuple[Finding, ...]:
    """What `check` says of the image, without what it says of the machine alone."""
    found = best(query)
    return found.findings if found else ()


def _tabled_support(query: Query, gpu: Gpu) -> str | None:
    found = best(replace(query, gpus=(gpu.name,)))
    if found is None:
        return None
    severities = {finding.severity for finding in found.findings if finding.code == NO_CODE}
    if "error" in severities:
        return None
    own: str | None = "native"
    if found.build.compiled:
        # The tables say what it could be compiled for. The entry says what it was.
        targets = sorted(parse_gpu(name).capability for name in query.gpus)
        code = [f"sm_{major}{minor}" for major, minor in targets] + [f"compute_{a}{b}" for a, b in targets[-1:]]
        own = serves(code or found.build.code or (), gpu.capability)
    return own and ("ptx" if severities else own)


def _ptx_driver(query: Query, gpu: Gpu) -> str | None:
    """The oldest branch that compiles the PTX. A framework's may come from an older CUDA than the image's."""
    paired = paired_driver(query.cuda or "")
    query = replace(query, gpus=(gpu.name,))
    if any(finding.code == NO_CODE and finding.severity == "warning" for finding in _verdict(query)):
        for toolkit in reversed(known_toolkits()):
            branch = (toolkit.paired_driver or "").partition(".")[0]
            if not has_error(_verdict(replace(query, driver=branch))):
                return branch
    return paired and paired.partition(".")[0]


def _cpu_features(query: Query, results: Mapping[str, str]) -> tuple[str, ...]:
    """What sets the oldest generation that runs the image apart from the one before it."""
    tested: dict[Cpu, str] = {}
    for name, status in results.items():
        with suppress(InputError):  # A later release may know more CPUs.
            tested[parse_cpu(name)] = status

    def runs_on(step: Cpu) -> bool:
        if any(status == "passed" and cpu.features <= step.features for cpu, status in tested.items()):
            return True
        if any(status == "failed" and step.features <= cpu.features for cpu, status in tested.items()):
            return False
        return not has_error(f for f in _verdict(replace(query, cpu=step.name)) if f.code == "illegal-instruction")

    ladder = cpu_ladder(query.arch)
    at = next((at for at, step in enumerate(ladder) if runs_on(step)), len(ladder) - 1)
    return tuple(sorted(ladder[at].features - ladder[at - 1].features)) if at else ()
