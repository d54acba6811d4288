"""The build plan of a locked image: its steps, and the files that they copy. Nothing here writes or downloads."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from generator.builder import download_stages, fixed_steps, model_stages, own_steps, service, step_nvcc
from generator.builder.declarations import constraints, image_labels, variables
from generator.builder.own_folders import OwnFolders
from generator.builder.source_stages import SourceStages
from generator.builder.user_files import UserFiles, certificates
from generator.components.component import Locked
from generator.components.steps import Apt, Assign, Copy, CopyOwn, Pin, Run, Setting, Stage, Step, Wheels, Write
from generator.core.findings import Finding
from generator.core.versions import numbers, series
from generator.cuda import libraries
from generator.fetch.indexes import Index
from generator.matrix.own_files.rules import GENERATED
from generator.matrix.spec import Spec
from generator.project.lock import Lock, Wheel
from generator.project.project import Target
from generator.project.rendered import is_executable
from generator.solver.options import gpu_code

#: Each file's content, by its path in the image's folder.
Files = dict[str, bytes]
#: The stage that holds the rendered files, where the context is the matrix file's folder.
RENDERED = "rendered"

_FILES = Path(__file__).with_name("files")
#: Download sizes from which a wheel gets its own layer. The user's is low, so that adding one moves few bytes.
_HEAVY, _HEAVY_FOR_USER = 60_000_000, 8_000_000
_MOST_HEAVY_LAYERS = 20
#: Second copies of CUDA libraries inside other wheels, below site-packages. Triton's profiler has two of CUPTI.
_SURPLUS = {"triton": "triton/backends/nvidia/lib/cupti*"}


@dataclass(frozen=True)
class Plan:
    target: Target
    #: The matrix file's folder.
    home: Path
    steps: tuple[Step, ...]
    files: Files
    #: What is wrong with the user's files. With an error among them, the plan is not to be built.
    findings: tuple[Finding, ...] = ()
    #: The user's files, links and folders that go into the build, by their paths from `home`.
    own_paths: tuple[str, ...] = ()


class WheelLayers(NamedTuple):
    cuda: list[Wheels]
    framework: list[Wheels]
    user: list[Wheels]


def folder_in_context(target: Target) -> str:
    """Gives the prefix of rendered files. The context is the image's folder, or for its own files the matrix's."""
    return f"{GENERATED}/{target.id}/" if target.spec.has_own_files else ""


def make_plan(target: Target, home: Path, *, describing: bool = False) -> Plan:
    """With `describing`, the image holds the metadata of the lock's one source package, as /METADATA."""
    spec, lock = target.spec, target.locked
    layers = wheel_layers(spec, lock)
    image = _locked_image(target, layers)
    theirs = user_files(target, home) if spec.has_own_files else None
    own = OwnFolders(theirs, spec) if theirs else None
    built = SourceStages(target, image, fixed_steps.PYTHON, list(_framework_steps(spec, image, layers)), own)

    steps = list(_shared_stages(target, image, own))
    if describing:
        steps += built.stages("describe")
        steps += built.describing_image()
    else:
        steps += built.stages("install")
        steps += download_stages.stages(target)
        steps += model_stages.stages(target)
        steps += _image_steps(target, image, layers, own, built)
    files = _files(target, image, home, steps, own)

    base = [Setting("ARG", f"BASE={lock.base.pinned}"), *fixed_steps.BASE]
    if spec.base:
        base.append(Setting("USER", "root"))
    if not (theirs and own):
        return Plan(target, home, (*base, *steps), files)
    base += _rendered_stage(folder_in_context(target), files, theirs)
    return Plan(target, home, (*base, *steps), files, tuple(own.selection.findings(spec)), own.selection.taken)


def _locked_image(target: Target, layers: WheelLayers) -> Locked:
    """Describes the image to its components."""
    lock, query = target.locked, target.query.normalised()
    return Locked(
        *(lock.version, lock.cuda, lock.cudnn, lock.python, lock.arch),
        components=tuple(each.name for each in target.spec.components),
        gpus=query.machine.gpus,
        gpu_code=gpu_code(replace(query, cudnn=None, python=None)) or (),
        cuda_layers=tuple(layers.cuda),
    )


def _shared_stages(target: Target, image: Locked, own: OwnFolders | None) -> Iterator[Step]:
    """Yields the stages on which the image and its source packages both draw."""
    yield from fixed_steps.HELPER
    refresh = "`lock --system` moves this day, so that the security fixes since then are taken in."
    yield Setting("ARG", f"REFRESHED={target.locked.base.refreshed}", comment=refresh)
    yield fixed_steps.SYSTEM_PACKAGES
    yield from fixed_steps.INSTALLING_PYTHON
    for component in target.spec.components:
        yield from component.stages(image)
    if own:
        yield from own.stage()


def user_files(target: Target, home: Path) -> UserFiles:
    return UserFiles(home, unquote(target.locked.matrix))


def for_own_context(plan: Plan) -> Plan:
    """Gives the plan for a context that this tool packs, where .dockerignore hides nothing of the image's folder.

    What the host has fetched with its logins lies in that folder."""
    writes = [place for place, step in enumerate(plan.steps) if isinstance(step, Write)]
    if not writes:
        return plan
    start = plan.steps.index(Stage("base", RENDERED))
    stage = _copying_stage(folder_in_context(plan.target))
    return replace(plan, steps=(*plan.steps[:start], *stage, *plan.steps[writes[-1] + 1 :]))


def _framework_steps(spec: Spec, image: Locked, layers: WheelLayers) -> Iterator[Step]:
    yield from layers.cuda
    if packages := spec.components[0].contents(image).apt:
        yield Apt(tuple(packages), comment="System packages")
    yield from layers.framework


def _image_steps(
    target: Target, image: Locked, layers: WheelLayers, own: OwnFolders | None, built: SourceStages
) -> Iterator[Step]:
    """Yields the last stage. What the most images share comes first, and the user's own last."""
    spec = target.spec
    yield Stage("system")
    yield from fixed_steps.PYTHON
    yield from built.framework
    yield from _component_steps(target, image)
    yield from _setup_steps(target, image)
    yield from model_stages.steps(target)
    yield from download_stages.steps(target)
    yield from _users_system_packages(target)
    yield from layers.user
    if _always_precompiles_headers_on_arm64(target.locked):
        yield fixed_steps.PRECOMPILED_HEADERS_SWITCH
    yield from built.steps()
    yield from _wheel_check(target)
    environment = Assign("ENV", tuple(service.environment(spec, variables(target, image)).items()))
    if spec.env and spec.steps:
        yield environment
    yield from own_steps.steps(target, image, own)
    yield from service.account_steps(spec.user)
    yield from service.volume_steps(spec)
    yield from service.rented_pod_steps(
        spec, variables(target, image) | model_stages.variables(spec) | dict(environment.values)
    )
    yield from own.steps() if own else ()
    yield from own_steps.after_copy(spec)
    if spec.env and not spec.steps:
        yield environment
    yield from model_stages.offline_steps(spec)
    yield from service.start_steps(spec, fixed_steps.START)
    yield Assign("LABEL", tuple((image_labels(target) | service.own_labels(target)).items()))


def _component_steps(target: Target, image: Locked) -> Iterator[Step]:
    """Yields what the framework and its add-ons need beside their wheels."""
    framework, *add_ons = target.spec.components
    if image.has_cuda and _has_nccl(target.locked):
        yield fixed_steps.RDMA
    for component in target.spec.components:
        yield from component.steps(image)
    of_add_ons = {package for each in add_ons for package in each.contents(image).apt}
    if packages := of_add_ons - set(framework.contents(image).apt):
        yield Apt(tuple(sorted(packages)), comment="System packages of the add-ons")


def _setup_steps(target: Target, image: Locked) -> Iterator[Step]:
    """Yields the scripts, the default user, the variables, the certificates and the working folder."""
    spec = target.spec
    link_cuda = ("link-cuda",) if image.has_cuda else ()
    scripts = [script for each in spec.components for script in each.contents(image).scripts]
    any_user = "Any user can work here: with `--user`, files made in a mounted folder keep their owner."
    yield Copy(("entrypoint", *link_cuda, *scripts), "/usr/local/bin/", comment=any_user)
    yield Copy(("constraints.txt", "any-user"), "/etc/gpu-images/")
    yield Run((*link_cuda, *fixed_steps.commands_that_add_the_user(series(image.python))))
    yield Assign("ENV", tuple(variables(target, image).items()))
    if spec.ca_certificates:
        yield from fixed_steps.CERTIFICATES
    yield from service.workdir_steps(spec)


def _users_system_packages(target: Target) -> Iterator[Step]:
    asked = {package.partition("=")[0] for package in target.spec.apt}
    if added := tuple(package for package in target.locked.added_apt if package not in asked):
        yield Apt(added, comment="System packages that your Python packages link")
    if target.spec.apt:
        yield Apt(target.spec.apt, comment="Your system packages")


def _wheel_check(target: Target) -> Iterator[Step]:
    """An installer lets one package overwrite another's file, and says nothing."""
    lock = target.locked
    if not (packages := sorted({*lock.user_wheels, *(package.name for package in lock.sources)})):
        return
    waivers = [waiver for waiver in target.spec.waive if waiver.code == "shared-file"]
    waived = [f"--waived-path={each.path}" if each.path else f"--waived-package={each.package}" for each in waivers]
    yield Copy(("check-wheels",), "/usr/local/sbin/", comment="None of your packages overwrites another's file.")
    yield Run((shlex.join(["/usr/local/sbin/check-wheels", *waived, *packages]),), wrapped=False)


def _has_nccl(lock: Lock) -> bool:
    """Older builds of PyTorch have NCCL inside their own library."""
    parts = {library.wheel for wheel in lock.wheels if (library := libraries.of_wheel(wheel.name))}
    return bool({"nccl", "torch"} & {*parts, *(wheel.name for wheel in lock.wheels), *(x.name for x in lock.conda)})


def _always_precompiles_headers_on_arm64(lock: Lock) -> bool:
    """Whether the image's PyTorch ignores the variable that variables.toml sets under `torch_on_arm64`."""
    releases = [numbers(wheel.version) for wheel in lock.wheels if wheel.name == "torch"]
    return lock.arch == "arm64" and any((2, 8) <= release < (2, 12) for release in releases)


def _rendered_stage(folder: str, files: Files, theirs: UserFiles) -> list[Step]:
    """The classic builder has no way around .dockerignore. If that hides our files, the Dockerfile carries them."""
    if not any(theirs.is_excluded(folder + name) for name in files):
        return _copying_stage(folder)
    comment = f".dockerignore keeps files of {folder} out of the context, so they are written here."
    writes = (Write(name, tuple(text.decode().splitlines()), is_executable(text)) for name, text in files.items())
    return [Stage("base", RENDERED, comment=comment), Setting("WORKDIR", "/rendered"), *writes]


def _copying_stage(folder: str) -> list[Step]:
    return [Stage("base", RENDERED), CopyOwn(folder, "/rendered/", owned=False)]


def _files(target: Target, image: Locked, home: Path, steps: list[Step], own: OwnFolders | None) -> Files:
    """Collects what the steps copy: lists made from the lock, and files of this package and of the components."""
    made = _made_files(target, image) | model_stages.rendered(target) | (own.rendered() if own else {})
    made |= step_nvcc.rendered(target.locked)
    folders = [_FILES, *(each.folder for each in target.spec.components)]
    files = certificates(target.spec, home)
    for name in (name for step in steps if isinstance(step, Copy) and not step.stage for name in step.sources):
        if name in made:
            files[name] = made[name]
        for folder in folders:
            paths = sorted(folder.glob(name + "*" if name.endswith("/") else name))
            files |= {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    return files


def _made_files(target: Target, image: Locked) -> Files:
    lock, link_cuda = target.locked, (_FILES / "link-cuda.in").read_bytes()
    return {
        "installers.txt": _lines(f"{w.name}=={w.version} --hash=sha256:{w.sha256}" for w in lock.installers),
        "conda.txt": _lines(f"{package.file} {package.sha256}" for package in lock.conda),
        "builder.txt": _lines(f"{package.file} {package.sha256}" for package in lock.builder),
        "nvcc.txt": _lines(f"{package.file} {package.sha256}" for package in lock.nvcc),
        "constraints.txt": _lines(constraints(target, image)),
        "link-cuda": link_cuda.replace(b"@CONDA_PACKAGES@", libraries.pattern("conda").encode()),
    }


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def wheel_layers(spec: Spec, lock: Lock) -> WheelLayers:
    """Groups a lock's wheels into layers.

    The classic image store shares layers only along a common prefix, so the order is fixed: what the most frameworks
    need comes first. Heavy wheels stand alone, which keeps each layer under 1 GB and lets pulls run side by side."""
    cuda: dict[str, list[Wheel]] = {library.layer: [] for library in libraries.LIBRARIES}
    framework, user = [], []
    for wheel in lock.wheels:
        library = libraries.of_wheel(wheel.name)
        if library and library.layer:
            cuda[library.layer].append(wheel)
        elif wheel.name in lock.user_wheels and library is None:
            user.append(wheel)
        else:
            framework.append(wheel)
    indexes = {index.name: index for index in spec.indexes}
    return WheelLayers(
        _layers(cuda.items(), indexes),
        _layers(_by_weight(framework, _HEAVY, "Python packages"), indexes),
        _layers(_by_weight(user, _HEAVY_FOR_USER, "Your packages"), indexes),
    )


def _by_weight(wheels: list[Wheel], heavy_from: int, title_of_rest: str) -> list[tuple[str, list[Wheel]]]:
    heaviest = sorted(wheels, key=lambda wheel: -wheel.size)[:_MOST_HEAVY_LAYERS]
    heavy = [wheel for wheel in heaviest if wheel.size >= heavy_from]
    return [*((wheel.name, [wheel]) for wheel in heavy), (title_of_rest, [w for w in wheels if w not in heavy])]


def _layers(groups: Iterable[tuple[str, list[Wheel]]], indexes: dict[str, Index]) -> list[Wheels]:
    """Makes a layer for each group and index: an installer that knows one index cannot be led to another."""
    layers = []
    for title, wheels in groups:
        for index in dict.fromkeys(wheel.index for wheel in wheels):
            pins = tuple(Pin(wheel.name, wheel.version, wheel.sha256) for wheel in wheels if wheel.index == index)
            surplus = tuple(_SURPLUS[pin.name] for pin in pins if pin.name in _SURPLUS)
            comment = f"{title}, from {index}" if index else title
            url, flat = (indexes[index].url, indexes[index].flat) if index else (None, False)
            layers.append(Wheels(pins, url, surplus, flat, comment=comment))
    return layers
