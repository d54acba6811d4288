"""The build plan of a locked image: its steps, and the files that they copy. Nothing here writes or downloads."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from generator.build import image_config, user_files
from generator.build.templates import template
from generator.build.wheel_layers import WheelLayers, wheel_layers
from generator.components.component import Locked
from generator.components.steps import Apt, Assign, Copy, CopyOwn, Run, Setting, Stage, Step, Write
from generator.core import labels
from generator.cuda import libraries
from generator.lock.model import CondaPackage
from generator.lock.project import Target
from generator.solver.options import gpu_code

#: Each file's content, by its path in the image's folder.
Files = dict[str, bytes]
#: The stages that only an entry with `copy` has: its rendered files, and its own folders.
RENDERED, COPIED = "rendered", "copied"

_FILES = Path(__file__).with_name("files")
_PATH = (
    "/opt/python/bin:/opt/user/bin:/usr/local/cuda/bin:/usr/local/nvidia/bin"
    ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)
_PIP = "python3 -m pip install --quiet --no-compile --no-deps --only-binary :all: --require-hashes"
_USER = (
    "groupadd --non-unique --gid 1000 user",
    'useradd --non-unique --uid 1000 --gid 1000 --password "*" --shell /bin/bash --no-log-init user',
    "install -d -m 1777 -o 1000 -g 1000 /home/user /opt/user /workspace",
    'echo "PATH=$PATH" >/etc/profile.d/gpu-images.sh',
)


@dataclass(frozen=True)
class Plan:
    target: Target
    #: The matrix file's folder.
    home: Path
    steps: tuple[Step, ...]
    files: Files


def folder_in_context(target: Target) -> str:
    """What precedes a rendered file's name. The context is the image's folder, or with `copy` the matrix file's."""
    return f"{user_files.GENERATED}/{target.id}/" if target.spec.copy else ""


def is_executable(content: bytes) -> bool:
    return content.startswith(b"#!")


def make_plan(target: Target, home: Path) -> Plan:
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
    theirs = user_files.UserFiles(home) if spec.copy else None
    sources = theirs.sources(spec) if theirs else []
    stages = [step for each in spec.components for step in each.stages(image)]
    steps = [*_system_stages(target), *stages, *_image_steps(target, image, layers, sources)]
    files = _files(target, image, home, steps)
    base: list[Step] = [Setting("ARG", f"BASE={lock.base.pinned}"), Stage("${BASE}", "base")]
    base += [Setting("LABEL", f"{labels.MADE}=stage"), *([Setting("USER", "root")] if spec.base else [])]
    if theirs:
        base += [*_rendered_stage(folder_in_context(target), files, theirs), *_copied_stage(sources)]
    return Plan(target, home, (*base, *steps), files)


def _system_stages(target: Target) -> list[Step]:
    whole_tree = (
        "COPY gives its target folder the time of day, and so a new digest. A tree copied to / keeps its times."
    )
    refresh = "`lock --system` moves this day, so that the security fixes since then are taken in."
    return [
        Stage("base", "helper", comment=whole_tree),
        Copy(("image-layer",), "/tree/usr/local/sbin/"),
        Run(("find /tree -exec touch -d 2000-01-01T00:00Z {} +",), wrapped=False),
        Stage("base", "system"),
        Copy(("/tree",), "/", stage="helper"),
        Setting("ARG", f"REFRESHED={target.locked.base.refreshed}", comment=refresh),
        Apt(("ca-certificates", "libnss-wrapper", "tini"), upgrade=True),
        Stage("system", "installers", comment="The installers. Of this stage only uv and /opt/python reach the image."),
        Apt(("python3-pip",)),
        Copy(("installers.txt",), "/tmp/"),
        Run((f"{_PIP} --target /opt/installers -r /tmp/installers.txt",)),
        Copy(("install-conda",), "/usr/local/sbin/"),
        Stage("installers", "python"),
        Copy(("conda.txt",), "/tmp/"),
        Run(("install-conda /tmp/conda.txt /opt/python", "cp /opt/installers/bin/uv /opt/python/bin/")),
        Run(("mkdir -p /tree/opt", "mv /opt/python /tree/opt/")),
    ]


def _image_steps(
    target: Target, image: Locked, layers: WheelLayers, sources: list[user_files.Source]
) -> Iterator[Step]:
    """What the most images share comes first, and the user's own last."""
    spec = target.spec
    contents = [each.contents(image) for each in spec.components]
    link_cuda = ("link-cuda",) if image.has_cuda else ()
    yield from (Stage("system"), Copy(("/tree",), "/", stage="python"), Setting("ENV", f"PATH={_PATH}"))
    yield from layers.cuda
    if packages := tuple(dict.fromkeys(package for each in contents for package in each.apt)):
        yield Apt(packages, comment="System packages")
    yield from layers.framework
    yield from (step for each in spec.components for step in each.steps(image))
    scripts = ("entrypoint", *link_cuda, *(script for each in contents for script in each.scripts))
    any_user = "Any user can work here: with `--user`, files made in a mounted folder keep their owner."
    yield Copy(scripts, "/usr/local/bin/", comment=any_user)
    yield Copy(("constraints.txt",), "/etc/gpu-images/")
    yield Run((*link_cuda, *_USER))
    yield Assign("ENV", tuple(image_config.environment(target, image).items()))
    if spec.ca_certificates:
        yield Copy(("certificates/",), "/usr/local/share/ca-certificates/", comment="Your certificates")
        yield Run(("update-ca-certificates",))
    if spec.apt:
        yield Apt(spec.apt, comment="Your system packages")
    yield from layers.user
    for number, source in enumerate(sources, 1):
        yield (
            CopyOwn(f"/copied/{number}/", source.target, COPIED)
            if source.is_folder
            else CopyOwn(source.path, source.target)
        )
    if spec.env:
        yield Assign("ENV", spec.env)
    yield Setting("USER", "1000:1000", comment="How a container starts")
    yield Setting("WORKDIR", "/workspace")
    yield Setting("ENTRYPOINT", '["/usr/bin/tini", "--", "/usr/local/bin/entrypoint"]')
    yield Setting("CMD", '["bash"]')
    yield Setting("ARG", "BASE")
    yield Setting("LABEL", 'org.opencontainers.image.base.name="${BASE}"')
    yield Assign("LABEL", tuple(image_config.image_labels(target).items()))


def _rendered_stage(folder: str, files: Files, theirs: user_files.UserFiles) -> list[Step]:
    """The classic builder has no way around .dockerignore. If that hides our files, the Dockerfile carries them."""
    if not any(theirs.is_ignored(folder + name) for name in files):
        return [Stage("base", RENDERED), CopyOwn(folder, "/rendered/", owned=False)]
    comment = f".dockerignore keeps files of {folder} out of the context, so they are written here."
    writes = (Write(name, tuple(text.decode().splitlines()), is_executable(text)) for name, text in files.items())
    return [Stage("base", RENDERED, comment=comment), Setting("WORKDIR", "/rendered"), *writes]


def _copied_stage(sources: list[user_files.Source]) -> Iterator[Step]:
    folders = {number: source.path for number, source in enumerate(sources, 1) if source.is_folder}
    if not folders:
        return
    yield Stage("base", COPIED, comment="Your folders, without what is never copied.")
    yield from (CopyOwn(path, f"/copied/{number}/", owned=False) for number, path in folders.items())
    generated = [f"rm -rf /copied/{number}/{user_files.GENERATED}" for number, path in folders.items() if path == "."]
    names = " -o -name ".join(user_files.NEVER_COPIED)
    yield Run((*generated, rf"find /copied \( -name {names} \) -prune -exec rm -rf {{}} +"), wrapped=False)


def _files(target: Target, image: Locked, home: Path, steps: list[Step]) -> Files:
    """What the steps copy: lists made from the lock, and files of this package and of the components."""
    lock = target.locked
    made = {
        "installers.txt": _lines(f"{w.name}=={w.version} --hash=sha256:{w.sha256}" for w in lock.installers),
        "conda.txt": _conda_list(lock.conda),
        "builder.txt": _conda_list(lock.builder),
        "constraints.txt": _lines(image_config.constraints(target, image)),
        "link-cuda": template("link-cuda.j2").render(conda_packages=libraries.pattern("conda")).encode(),
    }
    folders = [_FILES, *(each.folder for each in target.spec.components)]
    files = user_files.certificates(target.spec, home)
    for name in (name for step in steps if isinstance(step, Copy) and not step.stage for name in step.sources):
        if name in made:
            files[name] = made[name]
        for folder in folders:
            paths = sorted(folder.glob(name + "*" if name.endswith("/") else name))
            files |= {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    return files


def _conda_list(packages: Iterable[CondaPackage]) -> bytes:
    return _lines(f"{package.file} {package.sha256}" for package in packages)


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
