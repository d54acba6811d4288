"""The build plan of a locked image: its steps, and the files that they copy. Nothing here writes or downloads."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from generator.build import downloads, service
from generator.build.sources import SourceStages
from generator.build.user_files import GENERATED, NEVER_COPIED, Source, UserFiles, certificates
from generator.components import steps as step_kinds
from generator.components.component import Locked
from generator.components.steps import Apt, Assign, Copy, CopyOwn, Pin, Run, Setting, Stage, Step, Wheels, Write
from generator.core import labels
from generator.core.platform import NO_CUDA
from generator.core.tables import table
from generator.core.versions import numbers
from generator.cuda import libraries
from generator.cuda.releases import known_toolkits, minimum_driver
from generator.lock.model import Lock, Wheel
from generator.lock.project import Target
from generator.matrix.spec import Index, Spec
from generator.solver.options import gpu_code

#: Each file's content, by its path in the image's folder.
Files = dict[str, bytes]
#: The stages that only an entry with `copy` has: its rendered files, and its own folders.
RENDERED, COPIED = "rendered", "copied"

_FILES = Path(__file__).with_name("files")
_FIXED = table(__file__, "plan")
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


class WheelLayers(NamedTuple):
    cuda: list[Wheels]
    framework: list[Wheels]
    user: list[Wheels]


def folder_in_context(target: Target) -> str:
    """Gives the prefix of rendered files. The context is the image's folder, or for its own files the matrix's."""
    return f"{GENERATED}/{target.id}/" if target.spec.has_own_files else ""


def is_executable(content: bytes) -> bool:
    return content.startswith(b"#!")


def make_plan(target: Target, home: Path, *, describing: bool = False) -> Plan:
    """With `describing`, the plan ends with the stage of a source package, which writes its metadata."""
    spec, lock = target.spec, target.locked
    layers = wheel_layers(spec, lock)
    query = target.query.normalised()
    image = Locked(
        *(lock.version, lock.cuda, lock.cudnn, lock.python, lock.arch),
        components=tuple(each.name for each in spec.components),
        gpus=query.machine.gpus,
        gpu_code=gpu_code(replace(query, cudnn=None, python=None)) or (),
        cuda_layers=tuple(layers.cuda),
    )
    theirs = UserFiles(home) if spec.has_own_files else None
    sources = theirs.sources(spec) if theirs else []
    refresh = "`lock --system` moves this day, so that the security fixes since then are taken in."
    steps = [*_fixed("helper"), Setting("ARG", f"REFRESHED={lock.base.refreshed}", comment=refresh)]
    steps += _fixed("system_and_python")
    steps += [step for each in spec.components for step in each.stages(image)]
    built = SourceStages(target, image, list(_fixed("image"))[1:], list(_framework_steps(spec, image, layers)))
    steps += built.stages("describe" if describing else "install")
    steps += () if describing else downloads.stages(spec)
    steps += () if describing else _image_steps(target, image, layers, sources, built)
    files = _files(target, image, home, steps)
    base = [Setting("ARG", f"BASE={lock.base.pinned}"), *_fixed("base")]
    if spec.base:
        base.append(Setting("USER", "root"))
    if theirs:
        base += [*_rendered_stage(folder_in_context(target), files, theirs), *_copied_stage(sources)]
    return Plan(target, home, (*base, *steps), files)


def _fixed(group: str) -> Iterator[Step]:
    """Yields a group of the steps in plan.toml."""
    for row in _FIXED[group]:
        fields = {name: tuple(value) if isinstance(value, list) else value for name, value in row.items()}
        yield getattr(step_kinds, str(fields.pop("kind")))(**fields)


def _framework_steps(spec: Spec, image: Locked, layers: WheelLayers) -> Iterator[Step]:
    yield from layers.cuda
    if packages := tuple(dict.fromkeys(package for each in spec.components for package in each.contents(image).apt)):
        yield Apt(packages, comment="System packages")
    yield from layers.framework


def _image_steps(
    target: Target, image: Locked, layers: WheelLayers, sources: list[Source], built: SourceStages
) -> Iterator[Step]:
    """Yields the last stage. What the most images share comes first, and the user's own last."""
    spec = target.spec
    contents = [each.contents(image) for each in spec.components]
    link_cuda = ("link-cuda",) if image.has_cuda else ()
    yield from _fixed("image")
    yield from built.framework
    yield from (step for each in spec.components for step in each.steps(image))
    scripts = ("entrypoint", *link_cuda, *(script for each in contents for script in each.scripts))
    any_user = "Any user can work here: with `--user`, files made in a mounted folder keep their owner."
    yield Copy(scripts, "/usr/local/bin/", comment=any_user)
    yield Copy(("constraints.txt",), "/etc/gpu-images/")
    yield Run((*link_cuda, *_FIXED["add_user"]))
    yield Assign("ENV", tuple(_variables(target, image).items()))
    if spec.ca_certificates:
        yield from _fixed("certificates")
    yield from service.workdir_steps(spec)
    yield from downloads.steps(spec)
    asked = {package.partition("=")[0] for package in spec.apt}
    if added := tuple(package for package in target.locked.added_apt if package not in asked):
        yield Apt(added, comment="System packages that your Python packages link")
    if spec.apt:
        yield Apt(spec.apt, comment="Your system packages")
    yield from layers.user
    yield from built.steps()
    for number, source in enumerate(sources, 1):
        if source.is_folder:
            yield CopyOwn(f"/copied/{number}/", source.target, COPIED)
        else:
            yield CopyOwn(source.path, source.target)
    if spec.env:
        yield Assign("ENV", tuple(service.environment(spec, _variables(target, image)).items()))
    yield from service.start_steps(spec, _fixed("start"))
    yield Assign("LABEL", tuple((_labels(target) | service.own_labels(target)).items()))


def _rendered_stage(folder: str, files: Files, theirs: UserFiles) -> list[Step]:
    """The classic builder has no way around .dockerignore. If that hides our files, the Dockerfile carries them."""
    if not any(theirs.is_ignored(folder + name) for name in files):
        return [Stage("base", RENDERED), CopyOwn(folder, "/rendered/", owned=False)]
    comment = f".dockerignore keeps files of {folder} out of the context, so they are written here."
    writes = (Write(name, tuple(text.decode().splitlines()), is_executable(text)) for name, text in files.items())
    return [Stage("base", RENDERED, comment=comment), Setting("WORKDIR", "/rendered"), *writes]


def _copied_stage(sources: list[Source]) -> Iterator[Step]:
    folders = {number: source.path for number, source in enumerate(sources, 1) if source.is_folder}
    if not folders:
        return
    yield Stage("base", COPIED, comment="Your folders, without what is never copied.")
    yield from (CopyOwn(path, f"/copied/{number}/", owned=False) for number, path in folders.items())
    generated = [f"rm -rf /copied/{number}/{GENERATED}" for number, path in folders.items() if path == "."]
    names = " -o -name ".join(NEVER_COPIED)
    yield Run((*generated, rf"find /copied \( -name {names} \) -prune -exec rm -rf {{}} +"), wrapped=False)


def _files(target: Target, image: Locked, home: Path, steps: list[Step]) -> Files:
    """Collects what the steps copy: lists made from the lock, and files of this package and of the components."""
    lock, link_cuda = target.locked, (_FILES / "link-cuda.in").read_bytes()
    made = {
        "installers.txt": _lines(f"{w.name}=={w.version} --hash=sha256:{w.sha256}" for w in lock.installers),
        "conda.txt": _lines(f"{package.file} {package.sha256}" for package in lock.conda),
        "builder.txt": _lines(f"{package.file} {package.sha256}" for package in lock.builder),
        "nvcc.txt": _lines(f"{package.file} {package.sha256}" for package in lock.nvcc),
        "constraints.txt": _lines(_constraints(target, image)),
        "link-cuda": link_cuda.replace(b"@CONDA_PACKAGES@", libraries.pattern("conda").encode()),
    }
    folders = [_FILES, *(each.folder for each in target.spec.components)]
    files = certificates(target.spec, home)
    for name in (name for step in steps if isinstance(step, Copy) and not step.stage for name in step.sources):
        if name in made:
            files[name] = made[name]
        for folder in folders:
            paths = sorted(folder.glob(name + "*" if name.endswith("/") else name))
            files |= {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    return files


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


def _variables(target: Target, image: Locked) -> dict[str, str]:
    """Picks the variables of variables.toml that apply, and adds those of the components."""
    groups = table(__file__, "variables")
    variables = dict(groups["always"])
    if image.has_cuda:
        variables |= groups["cuda"]
    if any(wheel.name == "triton" for wheel in target.locked.wheels):
        variables |= groups["triton"]
    if target.spec.ca_certificates:
        variables |= groups["ca_certificates"]
    for component in target.spec.components:
        variables |= component.env(image)
    return variables


def _labels(target: Target) -> dict[str, str]:
    lock, floor = target.locked, minimum_driver(target.locked.cuda)
    cuda = lock.cuda if lock.cuda != NO_CUDA else None
    parts = {target.name: lock.version, "CUDA": cuda, "cuDNN": lock.cudnn, "Python": lock.python}
    values = {
        "org.opencontainers.image.title": target.name,
        "org.opencontainers.image.version": target.tag,
        "org.opencontainers.image.description": ", ".join(f"{name} {v}" for name, v in parts.items() if v),
        labels.ID: target.id,
        labels.TAG: target.tag,
        labels.NAME: target.name,
        labels.FRAMEWORK: lock.framework,
        labels.VERSION: lock.version,
        labels.CUDA: lock.cuda,
        labels.CUDNN: lock.cudnn,
        labels.PYTHON: lock.python,
        labels.MIN_DRIVER: floor,
        labels.GPUS: ",".join(target.spec.gpus),
        labels.CPU: target.cpu,
        labels.MADE: "image",
    }
    return {name: value for name, value in values.items() if value}


def _constraints(target: Target, image: Locked) -> list[str]:
    """Lists the constraints that keep pip from swapping the framework or CUDA."""
    lock, framework = target.locked, target.framework
    pinned = [framework.distribution(replace(image, cudnn=None)) or "", *framework.contents(image).pinned]
    pinned += ["numpy"] if framework.numpy_limit(lock.version) else []
    pins = {
        wheel.name: wheel.version
        for wheel in lock.wheels
        if libraries.of_wheel(wheel.name) or any(fnmatchcase(wheel.name, glob) for glob in pinned)
    }
    banned = framework.conflicts(replace(image, cudnn=None))
    if image.has_cuda:
        # Whatever brings a second CUDA stack needs one of these. There are no wheels before CUDA 11.
        releases = [toolkit.version for toolkit in known_toolkits() if numbers(toolkit.version) >= (11,)]
        stacks = {libraries.wheel(part, cuda) for part in ("cuda-runtime", "cublas", "cudnn") for cuda in releases}
        in_conda = any(package.name in ("cudatoolkit", "cuda-cudart") for package in lock.conda)
        banned += sorted(name for name in stacks if in_conda or libraries.is_foreign(name, lock.cuda))
    return [
        "# pip and uv may add packages, but not swap these. To allow it, unset PIP_CONSTRAINT and UV_CONSTRAINT.",
        *(f"{name}=={version}" for name, version in pins.items()),
        *(f"{name}<0" for name in banned if name not in pins),
    ]
