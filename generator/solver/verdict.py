"""Can a combination work? If not, why, and which is the nearest that can?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import Any

from generator.components import frameworks
from generator.core.findings import Finding, by_severity, has_error
from generator.core.platform import ARCHES, NO_CUDA
from generator.core.versions import numbers
from generator.hardware.machine import Machine
from generator.solver.builds import title
from generator.solver.candidates import candidates
from generator.solver.completions import Completion, best, completions
from generator.solver.query import Query

#: What to give up, the cheapest first.
_SOFTWARE = ("cudnn", "python", "cuda", "version")


def check(query: Query) -> list[Finding]:
    """No error if any way of filling in the query works. Most severe first."""
    return list(_check(query.normalised()))


def example(query: Query) -> str | None:
    """The best way of filling in a query, in words; None if none can be built, or the tables cannot say."""
    query = query.normalised()
    found = best(query)
    return str(found) if found and _works(query) and _known(query) and not found.rank.unbuildable else None


@cache
def _check(query: Query) -> tuple[Finding, ...]:
    found = best(query)
    findings = by_severity([*(found.findings if found else ()), *candidates(query).findings])
    if not has_error(findings):
        return tuple(findings)
    advice = _advice(query)
    # Notes on a completion that failed would mislead.
    return tuple(
        replace(finding, remedy=f"{finding.remedy} {advice}".strip()) if finding.severity == "error" else finding
        for finding in findings
        if finding.severity == "error" or finding in candidates(query).findings
    )


def _works(query: Query) -> bool:
    return (
        not has_error(candidates(query).findings)
        and (found := best(query)) is not None
        and not found.rank.kinds_of_error
    )


def _known(query: Query) -> bool:
    return all(finding.code != "unknown-version" for finding in candidates(query).findings)


def _advice(query: Query) -> str:
    for changed, condition in _concessions(query):
        if nearest := _nearest(changed, query):
            return f"{condition} nearest combination that works is {nearest}."
    machine = Machine(gpus=query.machine.gpus)
    others = [name for name in frameworks() if _works(Query(name, arch=query.arch, machine=machine))]
    instead = f" Frameworks that have one: {', '.join(others)}." if others else ""
    return f"No release of {title(query.framework)} in the tables works on this hardware.{instead}"


def _concessions(query: Query) -> Iterator[tuple[Query, str]]:
    """The query itself, then with more and more of its machine changed."""
    machine = query.machine
    yield query, "The"
    if machine.driver:
        query = query.on(driver=None)
        yield query, "With a newer driver, the"
    if machine.cpu and machine.cpu.arch != query.arch:
        yield replace(query, arch=machine.cpu.arch), f"For {machine.cpu.arch}, the"
    elif machine.cpu:
        yield query.on(cpu=None), "On a newer CPU, the"
    if not machine.gpus:
        yield replace(query, cuda=NO_CUDA, cudnn=None), "Without a GPU, the"
    for arch in ARCHES:
        if arch != query.arch and all(gpu.arch in (None, arch) for gpu in machine.gpus):
            yield replace(query.on(cpu=None), arch=arch), f"For {arch}, the"


def _nearest(query: Query, asked: Query) -> Completion | None:
    """Changes as few versions as it can, each as little as it can, and prefers what `lock` can build."""
    given = [axis for axis in _SOFTWARE if getattr(query, axis) and (axis != "cuda" or query.cuda == asked.cuda)]
    fallback = None
    for count in range(len(given) + 1):
        for axes in combinations(given, count):
            freed: dict[str, Any] = dict.fromkeys(axes)
            relaxed = replace(query, **freed)
            if not _works(relaxed) or not _known(relaxed):
                continue
            found = min(_best_of(relaxed), key=lambda completion: _distance(completion, asked))
            found = _closest_libraries(found, asked)
            if not found.rank.unbuildable and not found.rank.ptx:
                return found
            fallback = min(fallback or found, found, key=lambda completion: completion.rank)
    return fallback


@cache
def _best_of(query: Query) -> tuple[Completion, ...]:
    found = list(completions(query))
    least = min(completion.rank for completion in found)
    return tuple(completion for completion in found if completion.rank == least)


@cache
def _gap(version: str | None, asked: str | None) -> int:
    if not version or not asked:
        return 0
    pairs = zip(numbers(version)[:3], numbers(asked), strict=False)
    return abs(sum((ours - theirs) * 100 ** (2 - place) for place, (ours, theirs) in enumerate(pairs)))


def _distance(completion: Completion, asked: Query) -> tuple[int, bool, int]:
    cuda = completion.toolkit.version if completion.toolkit else None
    return (
        _gap(completion.build.version, asked.version),
        completion.build.vendor,
        _gap(cuda, asked.cuda or completion.build.made_for),
    )


def _closest_libraries(completion: Completion, asked: Query) -> Completion:
    return replace(
        completion,
        cudnns=tuple(sorted(completion.cudnns, key=lambda cudnn: _gap(cudnn.version, asked.cudnn))),
        pythons=tuple(sorted(completion.pythons, key=lambda python: _gap(python, asked.python))),
    )
