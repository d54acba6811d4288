"""Every way to fill in what a query leaves open, each with its verdict."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from generator.components import frameworks
from generator.core.findings import Finding
from generator.cuda.cudnn import Cudnn
from generator.cuda.releases import Toolkit
from generator.hardware.fit import NO_CODE, OLD_DRIVER, fit
from generator.hardware.machine import Machine
from generator.solver.builds import Build, compiled_for, title
from generator.solver.candidates import candidates
from generator.solver.query import Query
from generator.solver.requirements import requirements_of
from generator.solver.software_rules import (
    MISMATCH,
    UNBUILDABLE,
    judge_build,
    judge_cudnn,
    pythons,
    suited_cudnns,
    wrong_python,
)


class Rank(NamedTuple):
    """What counts against a completion, the gravest first. Less is better."""

    kinds_of_error: int
    unbuildable: bool
    ptx: int
    warnings: int


def rank(findings: Iterable[Finding]) -> Rank:
    """A driver's minor-version compatibility is no reason to prefer an older release, so it does not count."""
    errors, warnings = set(), []
    for finding in findings:
        if finding.severity == "error":
            errors.add(finding.code)
        elif finding.severity == "warning" and finding.code != OLD_DRIVER:
            warnings.append(finding.code)
    return Rank(len(errors), UNBUILDABLE in warnings, warnings.count(NO_CODE), len(warnings))


@dataclass(frozen=True)
class Completion:
    build: Build
    #: None for the CPU.
    toolkit: Toolkit | None
    #: The cuDNN series and Pythons that share this verdict, newest first.
    cudnns: tuple[Cudnn, ...]
    pythons: tuple[str, ...]
    findings: tuple[Finding, ...]
    rank: Rank

    def __str__(self) -> str:
        parts = [
            str(self.build) if frameworks()[self.build.framework].versioned else None,
            f"CUDA {self.toolkit.version}" if self.toolkit else "no CUDA (`cuda: none`)",
            f"cuDNN {self.cudnns[0].version}" if self.cudnns else None,
            f"Python {self.pythons[0]}" if self.pythons else None,
        ]
        text = ", ".join(part for part in parts if part)
        if self.rank.unbuildable:
            return f"{text} (which `lock` cannot build)"
        return f"{text} (from its vendor's index)" if self.build.vendor else text


def completions(query: Query) -> Iterator[Completion]:
    """For a normalised query, the preferred first. `candidates` holds the findings that they all share."""
    for build, toolkit in candidates(query).pairs:
        findings = list(judge_build(build, toolkit))
        if toolkit and query.compiled_for is not None:
            build = compiled_for(build, toolkit, query.compiled_for)
        if toolkit is None:
            findings += _without_cuda(query)
        machine = query.machine if toolkit else replace(query.machine, gpus=())
        if machine.cpu and machine.cpu.arch != query.arch:
            message = f"An {query.arch} image does not run on an {machine.cpu.arch} CPU ({machine.cpu.name})."
            findings.append(Finding("wrong-platform", "error", message))
            machine = replace(machine, cpu=None)
        chosen, verdict = _best_cudnns(build, toolkit, query.cudnn, query.arch, machine)
        findings += verdict
        suited = pythons(build, query.python, query.arch)
        if not suited:
            findings.append(wrong_python(build, query.python))
        yield Completion(build, toolkit, chosen, suited, tuple(findings), rank(findings))


@cache
def _best_cudnns(
    build: Build, toolkit: Toolkit | None, asked: str | None, arch: str, machine: Machine
) -> tuple[tuple[Cudnn, ...], tuple[Finding, ...]]:
    """The series that suit the build and the machine best, and the findings on all three together."""

    def on_machine(cudnn: Cudnn | None) -> list[Finding]:
        return fit(requirements_of(build, toolkit, cudnn, arch, machine.gpus), machine).findings

    groups = suited_cudnns(build.cudnn, build.cudnn_rule, toolkit, asked) if toolkit and build.cudnn else ()
    if not toolkit or not groups:
        unused = Finding(MISMATCH, "warning", f"This image of {build} holds no cuDNN.", "Leave cudnn out.")
        return (), (*([unused] if asked and not (toolkit and build.cudnn) else []), *on_machine(None))
    verdicts = [tuple(filter(None, (judge_cudnn(build, toolkit, g[0], asked), *on_machine(g[0])))) for g in groups]
    ranks = list(map(rank, verdicts))
    least = min(ranks)
    chosen = tuple(cudnn for group, its in zip(groups, ranks, strict=True) if its == least for cudnn in group)
    return chosen, verdicts[ranks.index(least)]


def _without_cuda(query: Query) -> Iterator[Finding]:
    if gpus := " or ".join(map(str, query.machine.gpus)):
        yield Finding("cpu-only-build", "error", f"{title(query.framework)} with `cuda: none` cannot use {gpus}.")


@cache
def best(query: Query) -> Completion | None:
    """The completion with the least against it."""
    found = None
    for completion in completions(query):
        if found is None or completion.rank < found.rank:
            found = completion
        if not any(found.rank):
            break
    return found
