"""What a framework's recipe can say. Every answer has a default, so a recipe states only what is its own."""

from collections.abc import Mapping
from dataclasses import dataclass

from generator.lock.model import Lock
from generator.matrix.spec import NO_CUDA, Spec


@dataclass(frozen=True)
class Choice:
    """One combination that `lock` tries for an entry."""

    spec: Spec
    #: A prefix or exact; None when the framework has no versions.
    version: str | None
    #: Major and minor, or `none`.
    cuda: str
    #: A PEP 440 specifier; None for an image with no cuDNN.
    cudnn: str | None
    #: A prefix or exact.
    python: str

    @property
    def has_cuda(self) -> bool:
        return self.cuda != NO_CUDA


class Recipe:
    #: Under templates/. Another one extends this one's blocks.
    template = "Dockerfile.j2"
    #: The conda packages of the builder stage whose files the template copies into the image.
    from_builder: tuple[str, ...] = ()
    #: Whether the framework compiles C++ at run time.
    needs_compiler = False

    # What `lock` resolves. It pins the distribution, CUDA and cuDNN itself, for wheels and conda packages alike.

    def distribution(self, choice: Choice) -> str | None:
        """The wheel whose version is the framework's. With none, the version is the choice's."""
        return None

    def wheels(self, choice: Choice) -> list[str]:
        return []

    def conda(self, choice: Choice) -> list[str]:
        """What goes into /opt/python beside Python."""
        return []

    def builder(self, choice: Choice) -> list[str]:
        """The conda packages of a discarded stage. The image takes their versions where both have one."""
        return []

    def bundled_cuda(self, choice: Choice, version: str) -> str | None:
        """The CUDA release inside the framework's own wheel, for one that depends on no CUDA package."""
        return None

    def rivals(self, cuda: str) -> list[str]:
        """Wheels that would overwrite the framework's files. Neither `lock` nor pip in the image takes them."""
        return []

    # What `render` writes.

    def held(self, lock: Lock) -> list[str]:
        """The wheels, besides CUDA's, that pip in the image must not replace."""
        return []

    def apt(self, lock: Lock) -> list[str]:
        return []

    def env(self, spec: Spec, lock: Lock) -> Mapping[str, str]:
        return {}

    def files(self, spec: Spec, lock: Lock) -> Mapping[str, bytes]:
        """More files for the image's folder, by relative path. One that starts with `#!` is executable."""
        return {}

    def variables(self, spec: Spec, lock: Lock) -> Mapping[str, object]:
        """More variables for the recipe's own template."""
        return {}
