"""All that the rules know about an image, and the question that was asked of it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from generator import solver
from generator.audit import frameworks, libraries, pythons, stack, startup, support
from generator.audit.loader import Loader
from generator.audit.reading.image import Image
from generator.audit.report import Measured
from generator.audit.stack import Stack
from generator.core import labels, versions


@dataclass
class Subject:
    image: Image
    #: The name by which it was asked for.
    reference: str
    gpus: tuple[solver.Gpu, ...] = ()
    driver: str | None = None
    engine_arch: str | None = None

    @cached_property
    def startup(self) -> startup.Startup:
        return startup.read_startup(self.image)

    @cached_property
    def loader(self) -> Loader:
        return Loader(self.image, [*self.startup.library_path, *self.image.folders_in("LD_LIBRARY_PATH")])

    @cached_property
    def environments(self) -> list[pythons.Environment]:
        return pythons.environments(self.image)

    @cached_property
    def installs(self) -> list[frameworks.Install]:
        return frameworks.installs(self.image, self.environments)

    @cached_property
    def stacks(self) -> list[Stack]:
        """One for each framework and, where none of them is for the GPU, one for everything that uses CUDA."""
        found = [stack.of_framework(self.loader, install) for install in self.installs]
        if any(install.for_gpu for install in self.installs):
            return found
        return [*found, stack.of_everything(self.loader, self.environments, self.installs)]

    @cached_property
    def gpu_stacks(self) -> list[Stack]:
        return [each for each in self.stacks if (each.install.for_gpu if each.install else each.loaded)]

    @cached_property
    def code(self) -> list[support.Code]:
        return list({code.path: code for each in self.gpu_stacks for code in support.code_of(each)}.values())

    @cached_property
    def measured(self) -> Measured:
        install = next(iter(self.installs), None)
        main = next(iter(self.gpu_stacks), None)
        environment = install.environment if install else self.environments[0]
        has_runtime = main is not None and main.version("cudart") is not None
        if has_runtime and self.image.labels.get(labels.FRAMEWORK) == "cuda":
            install = None
        floors = filter(None, (solver.minimum_driver(each.cuda) for each in self.gpu_stacks if each.cuda))
        return Measured(
            arch=self.image.arch,
            framework=install.framework.name if install else "cuda" if has_runtime else None,
            version=install.version if install else None,
            python_path=environment.interpreter,
            python=environment.version,
            cuda=main.cuda if main else None,
            cudnn=main.version("cudnn") if main else None,
            gpu_code=next((code.targets for code in self.code if code.own), ()),
            native_gpus=support.served(self.code, "native"),
            ptx_gpus=support.served(self.code, "ptx"),
            unserved_gpus=support.served(self.code, None) if self.code else (),
            min_driver=max(floors, key=versions.numbers, default=None),
            glibc=self._glibc(),
        )

    def copies(self, family: str) -> list[str]:
        """The version of every copy of a CUDA library in the image, used or not."""
        paths = (path for path in self.image.binaries if libraries.family(path) == family)
        return [libraries.version_of(self.image, path) for path in paths if not libraries.SET_ASIDE.search(path)]

    def _glibc(self) -> str | None:
        libc = next(filter(None, (self.image.elf(f"{folder}/libc.so.6") for folder in self.loader.system)), None)
        defined = [name[6:] for name in libc.defines if re.fullmatch(r"GLIBC_[\d.]{1,9}", name)] if libc else []
        return max(defined, key=versions.numbers, default=None)


def some(names: Iterable[str], most: int = 4) -> str:
    """A list for a message."""
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:most]) + (f" and {len(unique) - most} more" if len(unique) > most else "")
