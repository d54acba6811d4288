"""Finds the frameworks in an image, by what each component says of its binaries."""

import posixpath
import re
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet

from generator.audit import copies
from generator.audit.pythons import Environment
from generator.audit.reading.scanned import ScannedImage
from generator.components import frameworks
from generator.components.component import Component
from generator.core import labels, versions
from generator.cuda import libraries

_BUILT_FOR = r"""\b{}(?:_version)?(?:: [\w\[\]| ]+)?["']?\s*[=,:]\s*["'](\d{{1,4}}(?:\.\d{{1,4}})*)"""
#: `mxnet_cu112` is CUDA 11.2; `cupy_cuda12x` and `jax_cuda12_plugin` are CUDA 12.
_CUDA_IN_NAME = re.compile(r"[_+]cu(?:da)?(1\d|9)(\d?)")


@dataclass(frozen=True)
class Install:
    """A framework as one image has it."""

    framework: Component
    version: str | None
    environment: Environment
    #: Real paths.
    binaries: tuple[str, ...]
    for_gpu: bool
    #: What it was built for, as far as it says.
    cuda: str | None = None
    cudnn: SpecifierSet | None = None
    #: Where its own files are, each with a final slash.
    folders: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.framework.name} {self.version or ''}".strip()


def installs(image: ScannedImage, environments: list[Environment]) -> list[Install]:
    """The frameworks in an image. The one that the image is about comes first."""
    in_python = (
        _at(image, framework, environment, site)
        for environment in environments
        for framework in frameworks().values()
        for site in environment.sites
        if framework.binaries.distributions and image.tree.names(f"{site}/{framework.binaries.packages[0]}")
    )
    elsewhere = (_anywhere(image, each, environments) for each in frameworks().values() if each.binaries.anywhere)
    found: dict[str, Install] = {}
    for install in filter(None, (*in_python, *elsewhere)):
        found.setdefault(install.framework.name, install)
    labelled = image.labels.get(labels.FRAMEWORK)
    return sorted(found.values(), key=lambda install: (install.framework.name != labelled, not install.for_gpu))


def _at(image: ScannedImage, framework: Component, environment: Environment, site: str) -> Install | None:
    facts = framework.binaries
    package = next(filter(None, map(environment.package, facts.distributions)), None)
    paths = [path for pattern in facts.required for path in image.tree.glob(site, pattern)]
    binaries = tuple(dict.fromkeys(filter(None, map(image.tree.resolve, paths))))
    info = image.tree.text(f"{site}/{facts.build_info}")
    if not (package or binaries or info):
        return None
    in_name = _CUDA_IN_NAME.search(f"{package.name} {package.version}") if package else None
    cuda = _stated("cuda", info) or (in_name and ".".join(filter(None, in_name.groups())))
    for_gpu = bool(cuda) or any(_uses_cuda(image, path) for path in binaries)
    # The CPU wheel of ONNX Runtime overwrites the GPU wheel's files, apart from its CUDA provider.
    if re.search(r"""package_name = ["']onnxruntime["']|is_cuda_build["'][,:] False""", info):
        for_gpu = False
    cudnn = package.requires(r"nvidia[-_]cudnn[\w-]*") if package else None
    if not cudnn and (stated := _stated("cudnn", info)):
        cudnn = SpecifierSet(f">={stated},=={versions.numbers(stated)[0]}.*")
    version = package.version.partition("+")[0] if package else _stated("__version__", info)
    folders = tuple(f"{image.tree.resolve(site)}/{name}/" for name in facts.packages)
    return Install(framework, version, environment, binaries, for_gpu, cuda and versions.series(cuda), cudnn, folders)


def _stated(name: str, info: str) -> str | None:
    found = re.search(_BUILT_FOR.format(name), info, re.ASCII)
    return found[1] if found else None


def _uses_cuda(image: ScannedImage, path: str) -> bool:
    elf = image.binaries.get(path)
    if "cuda" in posixpath.basename(path):
        return True
    return elf is not None and bool(elf.gpu_code or any(map(libraries.family, elf.needed)))


def _anywhere(image: ScannedImage, framework: Component, environments: list[Environment]) -> Install | None:
    """Finds a framework that has no wheel, wherever it was compiled. An image that is ready for it counts too."""
    facts = framework.binaries
    names = {path: re.fullmatch(facts.anywhere, posixpath.basename(path)) for path in image.binaries}
    found = {path: name for path, name in names.items() if name and not copies.SET_ASIDE.search(path)}
    program, variable = facts.ready_with or ("", "")
    target = image.env.get(variable, "")
    if not found and not (target and image.which(program)):
        return None
    # Bindings such as _caffe.so come first: their RPATH is often the only way to the library.
    binaries = tuple(sorted(found, key=posixpath.basename))
    labelled = image.labels.get(labels.VERSION) if image.labels.get(labels.FRAMEWORK) == framework.name else None
    version = next((name[1] for name in found.values() if name.lastindex), labelled)
    cuda = re.fullmatch(r"cuda(1\d)\d?", target)
    for_gpu = target.startswith("cuda") or any(_uses_cuda(image, path) for path in binaries)
    folders = (
        (each, f"{site}/{package}") for each in environments for site in each.sites for package in facts.packages
    )
    environment = next((each for each, folder in folders if image.tree.names(folder)), environments[0])
    return Install(framework, version, environment, binaries, for_gpu, cuda[1] if cuda else None)
