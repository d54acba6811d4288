"""NVIDIA's libraries: which is which, and what version a file is."""

import posixpath
import re

from generator.audit.pythons import distributions
from generator.audit.reading.image import Image
from generator.core import versions
from generator.solver import CUDNN_PARTS

#: What the host's driver brings. No image needs them, and none may hold them.
DRIVER = re.compile(r"lib(?:cuda|cudadebugger|nvcuvid|nvoptix|nvidia-(?!container|egl-)[\w-]+)\.so(?:\.[\d.]+)?$")
#: Copies that are not meant to be loaded: link-time stubs, forward compatibility, package caches, NVIDIA's tools.
SET_ASIDE = re.compile(
    r"/(?:stubs|(?:cuda-)?compat|pkgs|\.cache|nsight[^/]*|Nsight[^/]*|compute-sanitizer)/|/cuda[\d.-]*/(?:extras|samples|gds)/"
)
#: Only some features call these, so the lack of code for a GPU does not stop a framework.
OPTIONAL = re.compile(r"nccl|cusparseLt|nvshmem|cufile|cupti|cutensor|cusolverMg|nvblas|cufftw|cudnn_(?:ext|.*_ir)")

_NAME = re.compile(
    r"lib(?P<family>cudart|(?:cublas|cudnn|cufft|cufile|cusolver|cusparse|cutensor|npp|nvinfer|nvshmem)\w*|curand|cupti"
    r"|nccl|nvblas|nvjpeg|nvJitLink|nvrtc(?:-builtins)?|nvToolsExt|nvvm)"
    r"(?:-[0-9a-f]{8})?\.so(?:\.(?P<version>\d{1,9}(?:\.\d{1,9})*))?$"
)
#: The wheel of each family, without `nvidia_` and `_cuNN`, where that is not the start of the family's name.
_WHEELS = {"cudart": "cuda_runtime", "nvrtc": "cuda_nvrtc", "cupti": "cuda_cupti", "cublasLt": "cublas"}
_HEADER_NUMBER = re.compile(r"#define CUDNN_(?:MAJOR|MINOR|PATCHLEVEL) +(\d{1,9})\b")


def family(path: str) -> str | None:
    """`cublasLt` for libcublasLt.so.12; None for a library that is not part of CUDA."""
    found = _NAME.match(posixpath.basename(path))
    return found["family"] if found else None


def is_cudnn(path: str) -> bool:
    return (family(path) or "").startswith("cudnn")


def named_version(path: str) -> str:
    found = _NAME.match(posixpath.basename(path))
    return (found and found["version"]) or ""


def major(path: str) -> int | None:
    return next(iter(versions.numbers(named_version(path))), None)


def cudnn_parts(path: str) -> list[str]:
    """The libraries that libcudnn opens when it is first used. Empty for any other library."""
    number = major(path) if family(path) == "cudnn" else None
    return [f"libcudnn_{part}.so.{number}" for part in CUDNN_PARTS.get(number or 0, ())]


def version_of(image: Image, path: str) -> str:
    """The version of the library at this real path, as exact as the image tells it; at worst the major alone."""
    if is_exact(named_version(path)):
        return named_version(path)
    folder, elf = posixpath.dirname(path), image.binaries[path]
    # `cp` without -P makes a copy of the library for each of its symlinks.
    copies = [
        copy
        for copy in image.tree.glob(folder, f"lib{family(path)}.so*")
        if (other := image.elf(copy)) and other.fingerprint == elf.fingerprint
    ]
    named = max(map(named_version, [path, elf.soname or "", *copies]), key=len)
    if is_exact(named):
        return named
    # Every CUDA 11 runtime is libcudart.so.11.0.
    named = "11" if named == "11.0" and family(path) == "cudart" else named
    stated = [*_wheel_versions(image, path), _header_version(image, folder) if is_cudnn(path) else ""]
    return next((version for version in stated if version and versions.matches(version, named or None)), named)


def is_exact(version: str) -> bool:
    return version.count(".") >= 2


def _wheel_versions(image: Image, path: str) -> list[str]:
    site, inside, _ = path.rpartition("/nvidia/")
    name = family(path) or ""
    wheel = re.compile(f"nvidia_{_WHEELS.get(name, name.partition('_')[0].lower())}(?:_cu\\d+)?")
    return [found.version for found in distributions(image, site) if wheel.fullmatch(found.name)] if inside else []


def _header_version(image: Image, folder: str) -> str:
    return ".".join(_HEADER_NUMBER.findall(image.tree.text(f"{folder}/../include/cudnn_version.h"))[:3])
