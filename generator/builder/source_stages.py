"""The stages that build an entry's source packages. Of each, only the installed package reaches the image."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from generator.builder import service
from generator.builder.own_folders import OwnFolders
from generator.components import components
from generator.components.component import Locked
from generator.components.devel import nvcc_for_sources
from generator.components.steps import Apt, Assign, Copy, CopyOwn, Pin, Run, Stage, Step, Wheels
from generator.core.errors import InputError
from generator.fetch import downloads
from generator.fetch.git import checkout
from generator.fetch.indexes import Index
from generator.matrix.spec import Direct, Spec
from generator.project.lock import SourcePackage
from generator.project.project import Target

#: The start of a stage's name, and of the name in the context of a file that the host has fetched for it.
STAGE, FETCHED = "source-", "fetched-source-"
#: Where the checkouts of editable git packages lie in an image.
CHECKOUTS = "/opt/src"
#: Where a local package lies in its stage. The matrix file is taken out there, so that editing it compiles nothing.
LOCAL_SOURCE = "/build/source"

#: The stage that unpacks Debian's toolkit for CUDA 11.
_DEBIANS_NVCC = (
    Stage("system", "nvcc", comment="Debian's nvcc for CUDA 11, for the source packages alone."),
    Run((r"find /etc/apt -name '*.list' -o -name '*.sources' | xargs sed -i 's/ main\b/ main non-free/'",)),
    Copy(("debian-nvcc",), "/usr/local/sbin/"),
    Run(("debian-nvcc /opt/nvcc",)),
)
#: Completes a package's /usr/local/cuda with that toolkit.
_WITH_DEBIANS_NVCC = (
    Apt(("g++-11",), comment="The newest compiler that this nvcc takes"),
    Copy(("/opt/nvcc",), "/opt/nvcc", "nvcc"),
    Run(
        (
            "cp -a --remove-destination /opt/nvcc/. /usr/local/cuda/",
            "ln -sf gcc-11 /usr/bin/gcc",
            "ln -sf g++-11 /usr/bin/g++",
        )
    ),
)


@dataclass(frozen=True)
class SourceStages:
    target: Target
    image: Locked
    #: The image's own steps: those that give it Python, and those from there through the framework's wheels.
    #: A stage that repeats them gets them from the builder's cache.
    python: Sequence[Step]
    framework: Sequence[Step]
    #: None for an entry that has no files of its own.
    own: OwnFolders | None

    def stages(self, job: str = "install") -> Iterator[Step]:
        """Yields a stage for each package. `job` is one of files/build-source."""
        lock = self.target.locked
        if lock.nvcc:
            yield Stage("installers", "nvcc", comment="nvcc, for the source packages alone.")
            yield Copy(("nvcc.txt",), "/tmp/")
            yield Run(("install-conda /tmp/nvcc.txt /opt/python",))
        if any(map(self._needs_debians_nvcc, lock.sources)):
            yield from _DEBIANS_NVCC
        for package in lock.sources:
            comment = f"{package.name} {package.version} is made here. Only /built leaves this stage."
            yield Stage("system", STAGE + package.name, comment=comment)
            yield from self.python
            yield from self._tools(package)
            yield from self._build(package, job)

    def steps(self) -> Iterator[Step]:
        """Yields the image's own steps."""
        for package in self.target.locked.sources:
            yield Copy(("/built",), "/", STAGE + package.name, comment=f"{package.name} {package.version}")
            place = place_of(self.target.spec, package)
            if place and package.kind == "git":
                yield CopyOwn("/in-place/", place, STAGE + package.name, comment="Its checkout")
            elif place:
                # What the build made belongs to root, by which `run` tells it from the files of your folder.
                folder = shlex.quote(place)
                yield Run((f"test -d {folder} || install -d -o 1000 -g 1000 {folder}",), wrapped=False)
                yield CopyOwn("/in-place/", place, STAGE + package.name, owned=False)

    def describing_image(self) -> Iterator[Step]:
        """Yields a last stage for the job `describe`. It begins as the package's stage does, to share those layers."""
        (package,) = self.target.locked.sources
        yield Stage("system")
        yield from self.python
        if "framework" in package.needs:
            yield from self.framework
        yield Copy(("/METADATA",), "/", STAGE + package.name)

    def _needs_debians_nvcc(self, package: SourcePackage) -> bool:
        return "nvcc" in package.needs and not nvcc_for_sources(self.target.locked.choice)

    def _index(self, name: str | None) -> Index | None:
        """Finds one of the entry's indexes. None stands for the default one."""
        return {index.name: index for index in self.target.spec.indexes}[name] if name else None

    def _tools(self, package: SourcePackage) -> Iterator[Step]:
        spec, devel = self.target.spec, components()["devel"].contents(self.image)
        if "framework" in package.needs:
            yield from self.framework
        if "compiler" in package.needs:
            yield Apt((*devel.apt, "pkg-config"))
            if spec.apt:
                yield Apt(spec.apt, comment="Your system packages, for their headers")
        yield from self._build_requirements(package)
        if "nvcc" in package.needs and self.target.locked.nvcc:
            yield Copy(("/opt/python",), "/opt/python", "nvcc")
        if "framework" in package.needs and self.image.has_cuda:
            yield Copy(("link-cuda",), "/usr/local/bin/")
            yield Run(("link-cuda",))
        if self._needs_debians_nvcc(package):
            yield from _WITH_DEBIANS_NVCC
        if package.kind != "wheel" and (variables := self._variables(package)):
            yield Assign("ENV", tuple(variables.items()))

    def _build_requirements(self, package: SourcePackage) -> Iterator[Step]:
        for name in dict.fromkeys(tool.index for tool in package.tools):
            pins = tuple(Pin(tool.name, tool.version, tool.sha256) for tool in package.tools if tool.index == name)
            index = self._index(name)
            yield Wheels(pins, index.url, flat=index.flat) if index else Wheels(pins)

    def _variables(self, package: SourcePackage) -> dict[str, str]:
        variables: dict[str, str] = {}
        if "nvcc" in package.needs:
            with_devel = replace(self.image, components=(*self.image.components, "devel"))
            variables |= components()["devel"].contents(self.image).env
            variables |= self.target.framework.env(with_devel)
            variables["CUDAARCHS"] = cmake_targets(self.image)
        for name, value in service.environment(self.target.spec, {}).items():
            if name not in ("PATH", "PYTHONPATH"):  # These two would hide the stage's own tools.
                variables[name] = value
        return variables

    def _build(self, package: SourcePackage, job: str) -> Iterator[Step]:
        direct = direct_of(self.target.spec, package)
        # The host adds what it has fetched, with its logins. Where nothing matches, the stage fetches for itself.
        fetched = (f"{FETCHED}{package.name}.*",) if direct and direct.is_remote else ()
        yield Copy(("build-source", *fetched), "/build/")
        if self.own and direct and not direct.is_remote:
            yield self.own.copy(direct.location, LOCAL_SOURCE, owned=False)
        words = [job, package.name, package.version, package.kind, *self._options(package, direct, job)]
        # The host's settings say where a private index is reached, and `image-layer` takes them away.
        passed = 'SETTINGS="$FTP_PROXY" ' if package.index else ""
        yield Run((f"{passed}image-layer run /build/build-source {shlex.join(words)}",), wrapped=False)

    def _options(self, package: SourcePackage, direct: Direct | None, job: str) -> list[str]:
        """Tells files/build-source where the package is, and how it is built."""
        options = {"sha256": package.sha256 if package.kind != "folder" else None, "commit": package.commit}
        if direct:
            options |= {"url" if direct.is_remote else "file": direct.location, "subdirectory": direct.subdirectory}
            options["without"] = self.target.locked.matrix if direct.location == "." else None
        elif index := self._index(package.index):
            options["find-links" if index.flat else "index"] = index.url
        if job == "install":
            options["place"] = place_of(self.target.spec, package)
        words = [f"--{name}={value}" for name, value in options.items() if value]
        for built, setting in self.target.spec.project.build_settings:
            if built == package.name or (direct and built == direct.location):
                words.append(f"--config-settings={setting}")
        return words


def cmake_targets(image: Locked) -> str:
    """Lists the entry's GPUs as CMake takes them, or else the framework's own."""
    own = {int(re.sub(r"\D", "", target)) for target in image.gpu_code}
    return ";".join(map(str, sorted({10 * gpu.capability[0] + gpu.capability[1] for gpu in image.gpus} or own or {80})))


def direct_of(spec: Spec, package: SourcePackage) -> Direct | None:
    """Finds where the entry says that a locked package is. None for an index's source release."""
    direct = next((each for each in spec.sources if each.key == package.origin), None)
    if direct is None and package.kind != "release":
        raise InputError(f"{spec.origin}: the lock's {package.name} is none of `packages`.", "Run `lock --upgrade`.")
    return direct


def place_of(spec: Spec, package: SourcePackage) -> str | None:
    """Gives the folder of the image from which an editable package is imported. None for any other package.

    A local project has such a folder only if `copy` takes it into the image."""
    direct = direct_of(spec, package) if package.origin in spec.editable else None
    if direct is None:
        return None
    if direct.kind == "git":
        return f"{CHECKOUTS}/{package.name}"
    return spec.place_of(direct.location)


def fetched(target: Target) -> dict[str, Path]:
    """Fetches the git and URL packages on the host, and gives each by its name among the image's files."""
    files = {}
    for package in target.locked.sources:
        if (direct := direct_of(target.spec, package)) and direct.is_remote:
            files[f"{FETCHED}{package.name}.bin"] = (
                checkout(direct.location, package.commit, dict(target.spec.project.logins).get(direct.location, ""))[1]
                if package.commit
                else downloads.download(direct.location, package.sha256, target.spec.servers)
            )
    return files
