"""A build against the CUDA, cuDNN and Python that it is to run with."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby

from generator.components import frameworks
from generator.core.findings import Finding
from generator.core.tables import expand, table
from generator.core.versions import matches, numbers, older, overlap, series
from generator.cuda.cudnn import Cudnn, broken_cudnns, cudnns
from generator.cuda.releases import Toolkit, known_toolkits
from generator.solver.builds import Build, CudnnRule

#: The combination may work, but this tool cannot make an image of it.
UNBUILDABLE = "not-buildable"
MISMATCH = "cudnn-mismatch"


def span(versions: list[str]) -> str:
    first, last = min(versions, key=numbers), max(versions, key=numbers)
    return first if first == last else f"{first} to {last}"


def judge_build(build: Build, toolkit: Toolkit | None) -> Iterator[Finding]:
    name = f"{build} for {f'CUDA {toolkit.version}' if toolkit else 'the CPU'}"
    if build.unbuildable:
        yield Finding(UNBUILDABLE, "warning", f"{name} exists, but `lock` cannot use it: {build.unbuildable}.")
    if build.vendor:
        message = f"{name} is only on its vendor's own index."
        yield Finding("vendor-index", "info", message, "To lock it, name that index under `indexes`.")
    if toolkit and build.made_for and build.made_for != toolkit.version:
        made = f"{build} was built with CUDA {build.made_for}"
        if older(toolkit.version, build.made_for):
            message = f"{made}. It may run on the older {toolkit.version}, but `lock` does not offer that."
            yield Finding(UNBUILDABLE, "warning", message, f"Use CUDA {build.made_for}.")
        elif build.cudnn_rule == "warns":
            message = f"{made}, and runs on {toolkit.version} by minor-version compatibility."
            yield Finding("cuda-mismatch", "warning", message, f"CUDA {build.made_for} is the tested release.")


@cache
def suited_cudnns(built: str, rule: CudnnRule, toolkit: Toolkit, asked: str | None) -> tuple[tuple[Cudnn, ...], ...]:
    """The series that a build takes without complaint, or else the one asked for; grouped by the GPUs they serve."""

    def taken(version: str) -> bool:
        if rule in ("pinned", "warns"):
            return overlap(version, built)
        return not older(version, built) and (rule == "any" or overlap(version, built.partition(".")[0]))

    suited = [cudnn for cudnn in cudnns(asked) if taken(cudnn.version) and cudnn.built_for(toolkit)]
    if asked and not suited:
        suited = list(cudnns(asked)[:1])
    return tuple(tuple(group) for _, group in groupby(suited, lambda c: (c.lowest, c.highest, c.jit_from)))


def judge_cudnn(build: Build, toolkit: Toolkit, cudnn: Cudnn, asked: str | None) -> Finding | None:
    """`cudnn` is the series on trial, and `asked` what the user gave, which may be more exact."""
    exact = asked if asked and matches(asked, cudnn.version) else cudnn.version
    if not cudnn.built_for(toolkit):
        majors = sorted({numbers(known.version)[0] for known in known_toolkits() if cudnn.built_for(known)})
        message = f"cuDNN {exact} has no build for CUDA {toolkit.version}"
        return Finding(MISMATCH, "error", f"{message}, only for releases of CUDA {', '.join(map(str, majors))}.")
    against = _against_build(build, exact)
    if against and against.severity == "error":
        return against
    for row in broken_cudnns():
        if matches(exact, row["cudnn"]):
            refused = f", and {build} refuses it" if build.refuses_broken_cudnn else ""
            message = f"cuDNN {row['cudnn']} {row['why']}{refused}."
            return Finding(MISMATCH, "error" if refused else "warning", message, f"Use cuDNN {row['instead']}.")
    return against


def _against_build(build: Build, cudnn: str) -> Finding | None:
    if build.cudnn is None or overlap(build.cudnn, cudnn):
        return None
    needs = f"{build} was built with cuDNN {build.cudnn}"
    too_old = older(cudnn, series(build.cudnn))
    if build.cudnn_rule == "any":
        return Finding(MISMATCH, "error", f"{build} needs cuDNN {build.cudnn} or later.") if too_old else None
    if numbers(cudnn)[0] != numbers(build.cudnn)[0]:
        return Finding(MISMATCH, "error", f"{needs} and cannot load {cudnn}, which is another major version.")
    remedy = f"Use cuDNN {build.cudnn}, or leave it out."
    if build.cudnn_rule == "warns":
        return Finding(MISMATCH, "warning", f"{needs}, and warns about {cudnn} when it starts.", remedy)
    if too_old:
        return Finding(MISMATCH, "error", f"{needs} and cannot run on the older {cudnn}.")
    if build.cudnn_rule == "pinned" or older(cudnn, build.cudnn):
        message = f"{needs}. It should run on {cudnn}, but its wheel does not allow that, so `lock` cannot."
        return Finding(UNBUILDABLE, "warning", message, remedy)
    return None


@cache
def pythons(build: Build, asked: str | None, arch: str) -> tuple[str, ...]:
    """The Pythons that suit both the build and the user, newest first."""
    if asked and "." in asked:
        return (series(asked),) if build.pythons is None or series(asked) in build.pythons else ()
    suited = [
        python for python in build.pythons or expand(table(__file__, "python")["known"]) if overlap(python, asked)
    ]
    offered = expand(table(__file__, "python")["offered"][arch])
    return tuple(reversed([python for python in suited if python in offered] or suited))


def wrong_python(build: Build, asked: str | None) -> Finding:
    known = list(build.pythons or expand(table(__file__, "python")["known"]))
    limit = frameworks()[build.framework].builds.get("python_limit")
    if limit and asked and older(known[-1], asked):
        return Finding(limit["code"], "error", f"{build} does not work on Python {asked}: {limit['why']}.")
    return Finding("python-unsupported", "error", f"{build} is built for Python {span(known)}, not {asked}.")
