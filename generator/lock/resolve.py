"""Resolves one combination to a lock, and refuses a result that is not what was asked for."""

from collections.abc import Mapping
from functools import cache

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from generator.components import frameworks
from generator.components.component import Choice
from generator.core.platform import NO_CUDA
from generator.core.versions import series
from generator.cuda import libraries
from generator.lock.conda import pin, resolve_conda
from generator.lock.model import Base, CondaPackage, Lock, Wheel, input_checksum, stack_checksum
from generator.lock.preferences import Preferences
from generator.lock.unsatisfiable import Unsatisfiable
from generator.lock.wheels import WheelResolver
from generator.matrix.spec import Spec
from generator.solver.query import Query
from generator.solver.verdict import check

# build/files/install-conda is written against this py-rattler. Both run on the base's own Python.
_INSTALLERS = ("uv>=0.13", "py-rattler==0.30.*")
_OLDEST_BASE_PYTHON = "3.10"


def resolve(spec: Spec, choice: Choice, preferences: Preferences, base: Base, matrix: str) -> Lock:
    """Resolves one combination for one image. Raises Unsatisfiable."""
    framework = spec.components[0]
    cuda = choice.cuda if choice.has_cuda else None
    conda_limits = _conda_constraints(spec, choice)
    # The builder goes first, since a library's newest release may not have its headers or bindings yet.
    builder: tuple[CondaPackage, ...] = ()
    python = f"python {choice.python}.* *cpython*"
    if tools := framework.contents(choice).builder:
        needed = [python, *framework.conda(choice), *tools]
        earlier = preferences.builder(spec.arch)
        builder = resolve_conda(needed, spec.arch, cuda=cuda, constraints=conda_limits, preferred=earlier)
    conda = resolve_conda(
        [python, *(package for each in spec.components for package in each.conda(choice))],
        spec.arch,
        cuda=cuda,
        constraints=[*conda_limits, *map(pin, builder)],
        preferred=preferences.conda(choice),
    )
    in_conda = {package.name: package.version for package in conda}

    resolver = WheelResolver(in_conda["python"], spec.arch, spec.indexes)
    ours = [*(wheel for each in spec.components for wheel in each.wheels(choice)), "pip"]
    limits = _wheel_constraints(spec, choice)
    distribution = framework.distribution(choice)
    preferred = _toolkit_versions(cuda, spec.arch) | preferences.wheels(choice)
    preferred.pop(distribution or "", None)
    versions = resolver.versions([*ours, *spec.packages], limits, preferred)
    without_user = resolver.versions(ours, limits, versions) if spec.packages else versions

    version = versions[distribution] if distribution else choice.version
    cudnn = _verified_cudnn(spec, choice, version, versions, in_conda)
    return Lock(
        input=input_checksum(spec),
        stack=stack_checksum(spec),
        matrix=matrix,
        framework=spec.framework,
        version=version,
        cuda=choice.cuda,
        cudnn=cudnn,
        python=in_conda["python"],
        arch=spec.arch,
        base=base,
        installers=preferences.installers(spec.arch) or _installers(spec.arch),
        conda=conda,
        wheels=resolver.wheels(versions),
        user_wheels=tuple(sorted(versions.keys() - without_user.keys())),
        builder=builder,
    )


def _under(prefix: str) -> str:
    return f"=={prefix}" if "+" in prefix or not prefix.replace(".", "").isdigit() else f"=={prefix}.*"


def _cudnn_specifier(spec: Spec, choice: Choice) -> str:
    return ",".join(filter(None, (choice.cudnn, spec.cudnn and _under(spec.cudnn))))


def _wheel_constraints(spec: Spec, choice: Choice) -> list[str]:
    distribution = spec.components[0].distribution(choice)
    limits = [distribution + _under(choice.version)] if distribution and choice.version else []
    if choice.has_cuda:
        limits += [libraries.wheel(part, choice.cuda) + _under(choice.cuda) for part in libraries.parts("toolkit")]
        limits.append(libraries.wheel("cudnn", choice.cuda) + _cudnn_specifier(spec, choice))
    return limits


def _conda_constraints(spec: Spec, choice: Choice) -> list[str]:
    if not choice.has_cuda:
        return []
    cudnn = ",".join(
        part.removeprefix("==") if "*" in part else part for part in _cudnn_specifier(spec, choice).split(",")
    )
    return [f"cuda-version {choice.cuda}.*", f"cudatoolkit {choice.cuda}.*", f"cudnn {cudnn or '*'}"]


@cache
def _toolkit_versions(cuda: str | None, arch: str) -> dict[str, str]:
    """The maths libraries that were released with this toolkit. The newest ones may need a newer runtime."""
    if cuda is None:
        return {}
    try:
        return WheelResolver("3.12", arch).versions(
            [f"cuda-toolkit[{','.join(libraries.parts('maths'))},cccl]=={cuda}.*"]
        )
    except Unsatisfiable:
        return {}


@cache
def _installers(arch: str) -> tuple[Wheel, ...]:
    resolver = WheelResolver(_OLDEST_BASE_PYTHON, arch)
    return resolver.wheels(resolver.versions(_INSTALLERS))


def _verified_cudnn(
    spec: Spec, choice: Choice, version: str | None, wheels: Mapping[str, str], conda: Mapping[str, str]
) -> str | None:
    """The image's cuDNN, once it is clear that the packages hold one CUDA stack, and the right one."""
    _refuse_conflicts(spec, choice, wheels)
    if not choice.has_cuda:
        return None
    runtime = wheels.get(libraries.wheel("cuda-runtime", choice.cuda)) or conda.get("cudatoolkit")
    runtime = runtime or conda.get("cuda-cudart")
    bundled = None if runtime else spec.components[0].bundled_cuda(choice, version or "")
    found = runtime or bundled
    if found is None:
        raise Unsatisfiable(f"{spec.framework} {version} resolves to a CPU-only build on {spec.arch}.", "version")
    if series(found) != choice.cuda:
        raise Unsatisfiable(f"{spec.framework} {version} resolves to CUDA {series(found)}, not {choice.cuda}.", "cuda")
    if choice.cudnn is None:
        return None
    cudnn = wheels.get(libraries.wheel("cudnn", choice.cuda)) or conda.get("cudnn")
    if cudnn is None and bundled:
        return next((s.version.removesuffix(".*") for s in SpecifierSet(choice.cudnn) if s.operator == "=="), None)
    if cudnn is None:
        raise Unsatisfiable(f"{spec.framework} {version} resolves to no cuDNN on {spec.arch}.", "version")
    return cudnn


def _refuse_conflicts(spec: Spec, choice: Choice, wheels: Mapping[str, str]) -> None:
    """Refuses another CUDA, a package that overwrites the framework, and a second framework for another CUDA."""
    asked = {canonicalize_name(Requirement(package).name) for package in spec.packages}
    parts = [name for name in wheels if libraries.of_wheel(name)]
    foreign = [name for name in parts if choice.cuda == NO_CUDA or libraries.is_foreign(name, choice.cuda)]
    if foreign:
        raise Unsatisfiable(
            f"The packages bring a CUDA stack that `cuda: {choice.cuda}` does not ask for: {', '.join(foreign[:4])}.",
            "cuda",
            "Pin the package that needs it to a release for this CUDA, or change `cuda`.",
        )
    for conflict in spec.components[0].conflicts(choice):
        if conflict in wheels:
            source = "is in `packages`" if conflict in asked else "is needed by one of `packages`"
            raise Unsatisfiable(
                f"{conflict} {source}, and would overwrite the image's {spec.framework}.",
                "nothing",
                "Leave it out, or install what needs it with --no-deps: see the FROM recipe in docs/your-own-image.md.",
            )
    for other in frameworks().values():
        name = other.distribution(choice) if other.cuda_undeclared and choice.has_cuda else None
        if name and name in wheels and other.name != spec.framework:
            for finding in check(Query(other.name, wheels[name], choice.cuda, arch=spec.arch)):
                if finding.severity == "error":
                    raise Unsatisfiable(f"{name} in `packages`: {finding.message}", "cuda", finding.remedy)
