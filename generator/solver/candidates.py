"""The builds and CUDA releases that a query could mean, and why there are none."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

from generator.core.findings import Finding
from generator.core.platform import NO_CUDA
from generator.core.tables import expand, table
from generator.core.versions import numbers, older, overlap
from generator.cuda.cudnn import cudnns, known_cudnns
from generator.cuda.releases import Toolkit, known_toolkits, toolkits
from generator.hardware.fit import cautions
from generator.solver.builds import Build, builds, newest_known, open_build, title
from generator.solver.query import Query
from generator.solver.requirements import beyond_tables
from generator.solver.software_rules import span


@dataclass(frozen=True)
class Candidates:
    #: A build with its CUDA release, or with None for the CPU; the preferred first.
    pairs: tuple[tuple[Build, Toolkit | None], ...]
    #: What holds for all of them. After an error here, the pairs are stand-ins that let the other rules speak.
    findings: tuple[Finding, ...]


@cache
def candidates(query: Query) -> Candidates:
    findings = list(_outside_tables(query))
    if query.cuda != NO_CUDA:
        findings += cautions(query.machine, query.arch)
    releases = (None,) if query.cuda == NO_CUDA else toolkits(query.cuda)
    if not releases:
        findings.append(Finding("no-such-release", "error", f"There is no CUDA {query.cuda}."))
    if query.cudnn and not cudnns(query.cudnn):
        findings.append(Finding("no-such-release", "error", f"There is no cuDNN {query.cudnn}."))
    named = _named_builds(query)
    pairs = _pairs(named, releases)
    if releases and not pairs:
        findings.append(_no_build_for_cuda(query, named))
        pairs = _pairs((open_build(query.framework, query.version),), releases)
    elif native := tuple(pair for pair in pairs if query.arch in pair[0].arch):
        pairs = native
    elif pairs:
        findings.append(_no_build_for_arch(query, named))
    return Candidates(pairs, tuple(findings))


@cache
def _pairs(named: tuple[Build, ...], releases: tuple[Toolkit | None, ...]) -> tuple[tuple[Build, Toolkit | None], ...]:
    return tuple(
        (b, release) for b in named for release in releases if b.takes(release.version if release else NO_CUDA)
    )


@cache
def _releases(framework: str, version: str | None) -> tuple[Build, ...]:
    return tuple(build for build in builds(framework) if overlap(build.version or "", version))


def _named_builds(query: Query) -> tuple[Build, ...]:
    named = _releases(query.framework, query.version)
    before_tables = query.cuda not in (None, NO_CUDA) and older(query.cuda, known_toolkits()[-1].version)
    if not named or (before_tables and query.version is None):
        return (open_build(query.framework, query.version),)
    # The newest release may since have gained builds for a CUDA, cuDNN or Python that the tables have not seen.
    newest = [build for build in named if build.version == newest_known(query.framework)]
    newer = {what for what, asked, known in _axes(query) if asked and older(known[-1], asked)}
    if not newest or not newer:
        return named
    if "CUDA" in newer and not any(build.takes(toolkits(query.cuda)[0].version) for build in named):
        return (open_build(query.framework, query.version),)
    if "cuDNN" in newer and query.version is None:
        return (*named, open_build(query.framework, None))
    return tuple(replace(build, pythons=None) for build in newest) if "Python" in newer else named


def _axes(query: Query) -> Iterator[tuple[str, str | None, tuple[str, ...]]]:
    """Each library, the version asked for, and the oldest and newest in the tables."""
    cuda = None if query.cuda == NO_CUDA else query.cuda
    yield "CUDA", cuda, (known_toolkits()[-1].version, known_toolkits()[0].version)
    yield "cuDNN", query.cudnn, (known_cudnns()[-1].version, known_cudnns()[0].version)
    yield "Python", query.python, expand(table(__file__, "python")["known"])


def _outside_tables(query: Query) -> Iterator[Finding]:
    def unknown(message: str) -> Finding:
        remedy = "`lock` and `test` find out; a row in the tables teaches `check`."
        return Finding("unknown-version", "warning", f"{message}, so what depends on it is not checked.", remedy)

    if query.version and not _releases(query.framework, query.version):
        newest = newest_known(query.framework) or ""
        where = f"newer than the tables, which end at {newest}" if older(newest, query.version) else "not in the tables"
        yield unknown(f"{title(query.framework)} {query.version} is {where}")
    for what, asked, known in _axes(query):
        if asked and older(known[-1], asked):
            yield unknown(f"{what} {asked} is newer than the tables, which end at {known[-1]}")
        elif asked and older(asked, known[0]):
            yield unknown(f"{what} {asked} is older than the tables, which start at {known[0]}")
    for gpu in filter(beyond_tables, query.machine.gpus):
        yield unknown(f"The GPU {gpu} is newer than the tables")


def _subject(query: Query) -> str:
    return f"{title(query.framework)} {query.version or ''}".strip()


@cache
def _offered(named: tuple[Build, ...], arch: str) -> list[str]:
    return [t.version for t in reversed(known_toolkits()) if any(arch in b.arch and b.takes(t.version) for b in named)]


def _in_short(releases: list[str]) -> str:
    """A run of releases as a span, and releases with gaps between them one by one."""
    known = [toolkit.version for toolkit in known_toolkits()]
    unbroken = known.index(releases[0]) - known.index(releases[-1]) == len(releases) - 1
    return span(releases) if unbroken else ", ".join(releases)


def _no_build_for_cuda(query: Query, named: tuple[Build, ...]) -> Finding:
    if query.cuda == NO_CUDA:
        message = f"{_subject(query)} has no build for the CPU alone."
        return Finding("cuda-library-missing", "error", message)
    offered = _offered(named, query.arch)
    majors = {major: list(group) for major, group in groupby(offered, lambda cuda: numbers(cuda)[0])}
    listed = ", ".join(map(_in_short, majors.values()))
    message = f"The tables have no build of {_subject(query)} for CUDA {query.cuda}" + (
        f", only for {listed}." if offered else "."
    )
    # Another major has other library names, so the loader would not find them.
    return Finding(
        "cuda-mismatch" if numbers(query.cuda or "0")[0] in majors else "cuda-library-missing", "error", message
    )


def _no_build_for_arch(query: Query, named: tuple[Build, ...]) -> Finding:
    if not any(query.arch in build.arch for build in named):
        return Finding("wrong-platform", "error", f"{_subject(query)} is not available for {query.arch}.")
    if query.cuda != NO_CUDA and any(query.arch in build.arch and build.cuda == NO_CUDA for build in named):
        cuda = f"CUDA {query.cuda}" if query.cuda else "CUDA"
        message = f"{_subject(query)} has no {cuda} build for {query.arch}: installing it there gives a CPU build."
        return Finding("cpu-only-build", "error", message)
    return Finding("wrong-platform", "error", f"{_subject(query)} with CUDA {query.cuda} has no {query.arch} build.")
