"""What a component can say. Every answer has a default, so that a component states only what is its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from generator.components.steps import Step, Wheels
from generator.core.platform import NO_CUDA
from generator.core.tables import table
from generator.core.versions import numbers, older
from generator.cuda import libraries
from generator.hardware.gpus import Gpu


@dataclass(frozen=True)
class Choice:
    """One combination that `lock` tries for an entry."""

    #: A prefix or exact; None when the framework has no versions.
    version: str | None
    #: Major and minor, or `none`.
    cuda: str
    #: A PEP 440 specifier; None for an image with no cuDNN.
    cudnn: str | None
    #: A prefix or exact.
    python: str
    arch: str

    @property
    def has_cuda(self) -> bool:
        return self.cuda != NO_CUDA

    @property
    def major(self) -> int:
        """CUDA's major version; 0 without CUDA."""
        return numbers(self.cuda)[0] if self.has_cuda else 0


@dataclass(frozen=True)
class Locked(Choice):
    """The combination that was locked, with exact versions, as the build plan sees it."""

    #: The names of all of the image's components.
    components: tuple[str, ...]
    #: The entry's `gpus`, and the targets of the framework's code for them, by the tables.
    gpus: tuple[Gpu, ...]
    gpu_code: tuple[str, ...]
    cuda_layers: tuple[Wheels, ...]


@dataclass(frozen=True)
class Contents:
    """What goes into an image: `[image]` in component.toml, with `[cpu]` or `[cuda]` laid over it.

    In a wheel's name, `{major}` stands for CUDA's major version.
    """

    #: The wheel whose version is the framework's.
    distribution: str = ""
    wheels: Sequence[str] = ()
    #: Parts or kinds from cuda/libraries.toml. The CUDA runtime comes with any of them.
    libraries: Sequence[str] = ()
    #: What goes into /opt/python beside Python.
    conda: Sequence[str] = ()
    #: The conda packages of a discarded stage. The image takes their versions where both have one.
    builder: Sequence[str] = ()
    #: Those of them whose files are copied into the image, and so belong in its SBOM.
    from_builder: Sequence[str] = ()
    apt: Sequence[str] = ()
    #: Wheels that would overwrite the framework's files. Neither `lock` nor pip in the image takes them.
    conflicts: Sequence[str] = ()
    #: Those of them whose place the distribution takes, where a package asks for one.
    stands_in_for: Sequence[str] = ()
    #: Globs for the wheels, besides the distribution and CUDA's, that pip in the image must not replace.
    pinned: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    #: Files of the component's folder that go into /usr/local/bin.
    scripts: Sequence[str] = ()


@dataclass(frozen=True)
class Binaries:
    """Where the audit finds a framework in anyone's image, and what that needs at run time: `[binaries]`."""

    #: Its folders under site-packages, and patterns for the distributions that own them, the GPU build's first.
    packages: Sequence[str] = ()
    distributions: Sequence[str] = ()
    #: Globs under site-packages for the binaries that it cannot do without. Its other binaries are plug-ins.
    required: Sequence[str] = ()
    #: For one that has no wheel: a pattern for its binaries' names, wherever they lie. A group is the version.
    anywhere: str = ""
    #: A program, and the variable that names its CUDA target: with both, an image counts as ready for it.
    ready_with: Sequence[str] = ()
    #: The file under site-packages that states its CUDA version.
    build_info: str = ""
    #: CUDA libraries that it opens by name at run time: those that it needs, and those that it uses if present.
    opens: Sequence[str] = ()
    may_open: Sequence[str] = ()
    #: Whether it loads pip's CUDA libraries where the loader would not find them.
    preloads: Literal["always", "maybe", "never"] = "never"
    #: XLA needs ptxas and libdevice.
    uses_xla: Literal["always", "maybe", "never"] = "never"
    #: Its files say too little about their cuDNN, so builds.toml says it for them.
    cudnn_by_table: bool = False
    #: The first release that does not hold cuDNN inside its own binaries.
    shared_cudnn_since: str = "0"


@dataclass(frozen=True, eq=False)
class Component:
    folder: Path
    title: str
    cpu: Contents
    cuda: Contents
    binaries: Binaries
    #: An add-on is turned on by the key of its name in images.yaml. Any other component is a framework.
    addon: bool = False
    #: An add-on's Python packages that are locked and layered like the entry's own, above the framework's.
    packages: Sequence[str] = ()
    #: `pick` and the catalog prefer the lowest.
    order: int = 100
    #: Names that are understood, and names that are only suggested.
    aliases: Sequence[str] = ()
    mistaken_for: Sequence[str] = ()
    #: What starts its tags, if not its name.
    tag: str = ""
    #: What Python imports.
    module: str = ""
    versioned: bool = True
    uses_cudnn: bool = True
    #: The framework that it extends. Unless an entry or an image's label names it, it is just one of the packages.
    built_on: str = ""
    #: Its wheels pin every CUDA library exactly, so it is locked first and its neighbours follow it.
    pins_cuda: bool = False
    #: Its wheel does not say which CUDA it needs, so builds.toml is asked when it is among another's `packages`.
    cuda_undeclared: bool = False
    #: The first NumPy that it cannot use, and the release from which that limit is gone, if any.
    numpy_below: str = ""
    numpy_until: str = ""

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def builds(self) -> dict[str, Any]:
        """The framework's table of releases."""
        return table(str(self.folder / "__init__.py"), "builds")

    def contents(self, choice: Choice) -> Contents:
        return self.cuda if choice.has_cuda else self.cpu

    def numpy_limit(self, version: str | None) -> str | None:
        """The first NumPy that this release of the framework cannot use."""
        applies = not self.numpy_until or older(version or self.numpy_until, self.numpy_until)
        return self.numpy_below if self.numpy_below and applies else None

    def distribution(self, choice: Choice) -> str | None:
        """The wheel whose version is the framework's. With none, the version is the choice's."""
        return self.contents(choice).distribution.format(major=choice.major) or None

    def wheels(self, choice: Choice) -> list[str]:
        """The requirements that `lock` resolves. It pins the distribution, CUDA and cuDNN itself."""
        contents, limit = self.contents(choice), self.numpy_limit(choice.version)
        own = [self.distribution(choice), limit and f"numpy<{limit}"]
        cuda = libraries.wheels(choice.cuda, *contents.libraries) if contents.libraries else []
        return [*filter(None, own), *(name.format(major=choice.major) for name in contents.wheels), *cuda]

    def conda(self, choice: Choice) -> list[str]:
        return list(self.contents(choice).conda)

    def conflicts(self, choice: Choice) -> list[str]:
        return [name for name in self.contents(choice).conflicts if name != self.distribution(choice)]

    def bundled_cuda(self, choice: Choice, version: str) -> str | None:
        """The CUDA release inside the framework's own wheel, for one that depends on no CUDA package."""
        return None

    def env(self, image: Locked) -> Mapping[str, str]:
        return self.contents(image).env

    def stages(self, image: Locked) -> list[Step]:
        """Discarded stages. They can start from `installers`, which has `image-layer` and `install-conda`."""
        return []

    def steps(self, image: Locked) -> list[Step]:
        """Steps of the image itself, after the framework's wheels. `Copy` finds files in the component's folder."""
        return []

    def probe_extras(self, *, gpu: bool, arch: str) -> "Extras":
        """What its probe needs beyond the image. A MachineError makes the level "not run", with that reason."""
        return Extras()


@dataclass(frozen=True)
class Extras:
    """Lent to one run of a probe. The image stays as it is."""

    #: Shared libraries by file name, in a folder at the end of LD_LIBRARY_PATH.
    libraries: Mapping[str, bytes] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    #: The host's network. Only ever at the user's request.
    network: bool = False
