"""What version a CUDA library in an image is, and whether it is meant to be loaded."""

import posixpath
import re

from generator.audit.pythons import distributions
from generator.audit.reading.scanned import ScannedImage
from generator.core import versions
from generator.cuda.cudnn import header_version
from generator.cuda.libraries import family, named_version, of_file

#: Copies that are not meant to be loaded: link-time stubs, forward compatibility, package caches, NVIDIA's tools.
SET_ASIDE = re.compile(
    r"/(?:stubs|(?:cuda-)?compat|pkgs|\.cache|nsight[^/]*|Nsight[^/]*|compute-sanitizer)/|/cuda[\d.-]*/(?:extras|samples|gds)/"
)


def is_cudnn(path: str) -> bool:
    return (family(path) or "").startswith("cudnn")


def major(path: str) -> int | None:
    return next(iter(versions.numbers(named_version(path))), None)


def version_of(image: ScannedImage, path: str) -> str:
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
    header = image.tree.text(f"{folder}/../include/cudnn_version.h")
    stated = [*_wheel_versions(image, path), header_version(header) if is_cudnn(path) else ""]
    return next((version for version in stated if version and versions.matches(version, named or None)), named)


def is_exact(version: str) -> bool:
    return version.count(".") >= 2


def _wheel_versions(image: ScannedImage, path: str) -> list[str]:
    site, inside, _ = path.rpartition("/nvidia/")
    library = of_file(path)
    wheel = re.compile(rf"nvidia_{library.wheel.replace('-', '_') if library else ''}(?:_cu\d+)?")
    return [found.version for found in distributions(image, site) if wheel.fullmatch(found.name)] if inside else []
