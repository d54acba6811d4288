"""Resolves one combination to a lock, and refuses a result that is not what was asked for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from generator.components import frameworks
from generator.components.component import Choice
from generator.core.platform import NO_CUDA
from generator.core.versions import matches, series
from generator.cuda import libraries
from generator.lock.conda import pin, resolve_conda
from generator.lock.model import Base, CondaPackage, Lock, Unsatisfiable, Wheel, input_checksum, stack_checksum
from generator.lock.sources import Describe, Sources
from generator.lock.wheels import WheelResolver
from generator.matrix.spec import Spec
from generator.solver.query import Query
from generator.solver.verdict import check

# build/files/install-conda is written against this py-rattler. Both run on the base's own Python.
_INSTALLERS = ("uv>=0.13", "py-rattler==0.30.*")
_OLDEST_BASE_PYTHON = "3.10"
_OMIT = "Leave it out, or install what needs it with --no-deps: see the FROM recipe in docs/your-own-image.md."


@dataclass(frozen=True)
class Preferences:
    """What a new lock takes from the locks around it, so that their images share layers.

    A preference never decides a framework's version, and gives way to any requirement.
    """

    base: Base
    #: The matrix file's name, as a lock records it.
    matrix: str
    #: The entry's earlier lock and its other architectures, the closest first.
    own: Sequence[Lock] = ()
    neighbours: Sequence[Lock] = ()
    #: Locks that an upgrade leaves behind: only their CUDA wheels are still worth sharing.
    outdated: Sequence[Lock] = ()
    #: For source packages: the matrix file's folder, and how to ask a build for its metadata.
    home: Path = Path()
    describe: Describe | None = None

    def wheels(self, choice: Choice) -> dict[str, str]:
        """Gives the preferred version of each wheel. CUDA's count only from a lock with the same CUDA."""

        versions: dict[str, str] = {}
        for locks in (self.own, self.neighbours, self.outdated):
            known = [lock for lock in locks if lock.framework in frameworks()]
            known.sort(key=lambda lock: (not frameworks()[lock.framework].pins_cuda, lock.arch != choice.arch))
            for lock in known:
                for wheel in lock.wheels:
                    is_cuda = libraries.of_wheel(wheel.name)
                    if (is_cuda and lock.cuda == choice.cuda) or (not is_cuda and locks is not self.outdated):
                        versions.setdefault(wheel.name, wheel.version)
                for source in lock.sources if locks is not self.outdated else ():
                    versions.setdefault(source.name, source.version)
        return versions

    def conda(self, choice: Choice) -> tuple[CondaPackage, ...]:
        """Gives the entry's own environment, or else the plainest one with this Python."""
        plainest = sorted(self.neighbours, key=lambda lock: len(lock.conda))
        fitting = (lock for lock in (*self.own, *plainest) if matches(lock.python, choice.python))
        return next((lock.conda for lock in fitting if lock.arch == choice.arch), ())


def resolve(spec: Spec, choice: Choice, preferences: Preferences) -> Lock:
    """Resolves one combination for one image. Raises Unsatisfiable."""
    framework = spec.components[0]
    limits, conda_limits = _stack_constraints(spec, choice) if choice.has_cuda else ([], [])
    # The builder goes first, since a library's newest release may not have its headers or bindings yet.
    builder: tuple[CondaPackage, ...] = ()
    python = f"python {choice.python}.* *cpython*"
    if tools := framework.contents(choice).builder:
        earlier = next((lock.builder for lock in preferences.own if lock.arch == spec.arch), ())
        builder = resolve_conda([python, *framework.conda(choice), *tools], choice, conda_limits, earlier)
    needed = [python, *(package for each in spec.components for package in each.conda(choice))]
    conda = resolve_conda(needed, choice, [*conda_limits, *map(pin, builder)], preferences.conda(choice))
    in_conda = {package.name: package.version for package in conda}

    plain = WheelResolver(in_conda["python"], spec.arch, spec.indexes)
    ours = [*(wheel for each in spec.components for wheel in each.wheels(choice)), "pip"]
    distribution = framework.distribution(choice)
    if distribution and choice.version:
        limits.append(distribution + _under(choice.version))
    toolkit = _toolkit_versions(choice.cuda, spec.arch) if choice.has_cuda else {}
    preferred = toolkit | preferences.wheels(choice)
    preferred.pop(distribution or "", None)
    stack = cache(lambda: resolve(replace(spec, packages=(), sources=()), choice, preferences))
    sources = Sources(spec, preferences.home, plain, limits, preferred, preferences.own, stack, preferences.describe)
    resolver, theirs = sources.resolver(ours), [*spec.packages, *sources.requirements(distribution)]
    versions = resolver.versions([*ours, *theirs], limits, preferred)
    without_user = plain.versions(ours, limits, versions) if theirs else versions

    version = versions[distribution] if distribution else choice.version
    cudnn = _verified_cudnn(spec, choice, version, versions, in_conda)
    shared = (lock.installers for lock in (*preferences.own, *preferences.neighbours) if lock.arch == spec.arch)
    lock = Lock(
        input=input_checksum(spec),
        stack=stack_checksum(spec),
        matrix=preferences.matrix,
        framework=spec.framework,
        version=version,
        cuda=choice.cuda,
        cudnn=cudnn,
        python=in_conda["python"],
        arch=spec.arch,
        base=preferences.base,
        installers=next(shared, ()) or _installers(spec.arch),
        conda=conda,
        wheels=resolver.wheels(versions),
        user_wheels=tuple(sorted(versions.keys() - without_user.keys())),
        builder=builder,
    )
    return sources.added_to(lock, versions)


def _under(prefix: str) -> str:
    return f"=={prefix}" if "+" in prefix or not prefix.replace(".", "").isdigit() else f"=={prefix}.*"


def _stack_constraints(spec: Spec, choice: Choice) -> tuple[list[str], list[str]]:
    """Gives the constraints that hold wheels, and those that hold conda packages, to the chosen CUDA and cuDNN."""
    cudnn = ",".join(filter(None, (choice.cudnn, spec.cudnn and _under(spec.cudnn))))
    wheels = [libraries.wheel(part, choice.cuda) + _under(choice.cuda) for part in libraries.parts("toolkit")]
    wheels.append(libraries.wheel("cudnn", choice.cuda) + cudnn)
    conda_cudnn = re.sub(r"==(?=[^,]*\*)", "", cudnn) or "*"  # conda writes ==9.* as 9.*.
    return wheels, [f"cuda-version {choice.cuda}.*", f"cudatoolkit {choice.cuda}.*", f"cudnn {conda_cudnn}"]


@cache
def _toolkit_versions(cuda: str, arch: str) -> dict[str, str]:
    """Finds the maths libraries released with this toolkit. The newest ones may need a newer runtime."""
    extras = ",".join([*libraries.parts("maths"), "cccl"])
    try:
        return WheelResolver("3.12", arch).versions([f"cuda-toolkit[{extras}]=={cuda}.*"])
    except Unsatisfiable:
        return {}


@cache
def _installers(arch: str) -> tuple[Wheel, ...]:
    resolver = WheelResolver(_OLDEST_BASE_PYTHON, arch)
    return resolver.wheels(resolver.versions(_INSTALLERS))


def _verified_cudnn(
    spec: Spec, choice: Choice, version: str | None, wheels: Mapping[str, str], conda: Mapping[str, str]
) -> str | None:
    """Gives the image's cuDNN, after checking that the packages hold one CUDA stack, and the right one."""
    _refuse_conflicts(spec, choice, wheels)
    if not choice.has_cuda:
        return None
    runtime = wheels.get(libraries.wheel("cuda-runtime", choice.cuda)) or conda.get("cudatoolkit")
    runtime = runtime or conda.get("cuda-cudart")
    bundled = None if runtime else spec.components[0].bundled_cuda(choice, version or "")
    found, resolves = runtime or bundled, f"{spec.framework} {version} resolves to"
    if found is None:
        raise Unsatisfiable(f"{resolves} a CPU-only build on {spec.arch}.", "version")
    if series(found) != choice.cuda:
        raise Unsatisfiable(f"{resolves} CUDA {series(found)}, not {choice.cuda}.", "version", "cuda")
    if choice.cudnn is None:
        return None
    cudnn = wheels.get(libraries.wheel("cudnn", choice.cuda)) or conda.get("cudnn")
    if cudnn is None and bundled:
        return next((s.version.removesuffix(".*") for s in SpecifierSet(choice.cudnn) if s.operator == "=="), None)
    if cudnn is None:
        raise Unsatisfiable(f"{resolves} no cuDNN on {spec.arch}.", "version")
    return cudnn


def _refuse_conflicts(spec: Spec, choice: Choice, wheels: Mapping[str, str]) -> None:
    """Refuses another CUDA, a package that overwrites the framework, and a second framework for another CUDA."""
    asked = {canonicalize_name(Requirement(package).name) for package in spec.packages}
    parts = [name for name in wheels if libraries.of_wheel(name)]
    foreign = [name for name in parts if choice.cuda == NO_CUDA or libraries.is_foreign(name, choice.cuda)]
    if foreign:
        text = f"The packages bring a CUDA stack that `cuda: {choice.cuda}` does not ask for: {', '.join(foreign[:4])}."
        remedy = "Pin the package that needs it to a release for this CUDA, or change `cuda`."
        raise Unsatisfiable(text, "version", "cuda", remedy=remedy)
    for conflict in spec.components[0].conflicts(choice):
        if conflict in wheels:
            source = "is in `packages`" if conflict in asked else "is needed by one of `packages`"
            raise Unsatisfiable(f"{conflict} {source}, and would overwrite the image's {spec.framework}.", remedy=_OMIT)
    for other in frameworks().values():
        name = other.distribution(choice) if other.cuda_undeclared and choice.has_cuda else None
        if name and name in wheels and other.name != spec.framework:
            for finding in check(Query(other.name, wheels[name], choice.cuda, arch=spec.arch)):
                if finding.severity == "error":
                    text = f"{name} in `packages`: {finding.message}"
                    raise Unsatisfiable(text, "version", "cuda", remedy=finding.remedy)
