"""All that the rules know about an image, and the question that was asked of it."""

import posixpath
import re
from dataclasses import dataclass, field
from functools import cached_property

from generator.audit import copies, frameworks, pythons, stack, startup, support
from generator.audit.loader import Loader
from generator.audit.reading.scanned import ScannedImage
from generator.audit.report import Measured
from generator.audit.stack import Stack
from generator.core import labels, versions
from generator.cuda import libraries
from generator.cuda.code import dotted
from generator.cuda.releases import minimum_driver
from generator.hardware.gpus import one_of_each
from generator.hardware.machine import Machine
from generator.hardware.requirements import Reach, Requirements


@dataclass
class Subject:
    image: ScannedImage
    #: The name by which it was asked for.
    reference: str
    machine: Machine = field(default_factory=Machine)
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
    def requirements(self) -> Requirements:
        """What the binaries that it cannot do without require of a machine."""
        main = next(iter(self.gpu_stacks), None)
        releases = [each.cuda for each in self.gpu_stacks if each.cuda and minimum_driver(each.cuda)]
        cuda = max(releases, key=lambda release: versions.numbers(minimum_driver(release) or ""), default=None)
        # A framework's own PTX is from the CUDA that it was built with, which may be older than the image's.
        own = (main.install.cuda if main and main.install else None) or cuda
        parts = [
            (posixpath.basename(code.path), code.targets, own if code.own else cuda)
            for code in self.code
            if not code.optional
        ]
        gpus = {
            gpu.capability: tuple(Reach.of_code(*part, gpu) for part in parts) for gpu in one_of_each(self.machine.gpus)
        }
        return Requirements(str(main or "the image"), cuda, cuda and minimum_driver(cuda), gpus, source="measured")

    def _reached(self, way: str | None) -> tuple[str, ...]:
        """The compute capabilities that it reaches in this way. None where it has no code to judge."""
        judged = (gpu for gpu in one_of_each() if self.requirements.reach(gpu))
        return tuple(dotted(gpu.capability) for gpu in judged if self.requirements.code_for(gpu) == way)

    @cached_property
    def measured(self) -> Measured:
        install = next(iter(self.installs), None)
        main = next(iter(self.gpu_stacks), None)
        environment = install.environment if install else self.environments[0]
        has_runtime = main is not None and main.version("cudart") is not None
        if has_runtime and self.image.labels.get(labels.FRAMEWORK) == "cuda":
            install = None
        return Measured(
            arch=self.image.arch,
            framework=install.framework.name if install else "cuda" if has_runtime else None,
            version=install.version if install else None,
            python_path=environment.interpreter,
            python=environment.version,
            cuda=main.cuda if main else None,
            cudnn=main.version("cudnn") if main else None,
            gpu_code=next((code.targets for code in self.code if code.own), ()),
            native_gpus=self._reached("native"),
            ptx_gpus=self._reached("ptx"),
            unserved_gpus=self._reached(None),
            min_driver=self.requirements.driver,
            glibc=self._glibc(),
        )

    def versions_of(self, family: str) -> list[str]:
        """The version of every copy of a CUDA library in the image, used or not."""
        paths = (path for path in self.image.binaries if libraries.family(path) == family)
        return [copies.version_of(self.image, path) for path in paths if not copies.SET_ASIDE.search(path)]

    def _glibc(self) -> str | None:
        libc = next(filter(None, (self.image.elf(f"{folder}/libc.so.6") for folder in self.loader.system)), None)
        defined = [name[6:] for name in libc.defines if re.fullmatch(r"GLIBC_[\d.]{1,9}", name)] if libc else []
        return max(defined, key=versions.numbers, default=None)
