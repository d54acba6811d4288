"""The CUDA toolkits and copies of cuDNN on this host's disk. Files are read, never run."""

import glob
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from generator.core.programs import output_of
from generator.core.tables import table
from generator.core.versions import numbers
from generator.cuda.cudnn import cudnn_parts, header_version
from generator.cuda.releases import cuda_release
from generator.diagnose.loads import Python

_PLACES = table(__file__, "places")


@dataclass(frozen=True)
class InstalledToolkit:
    version: str
    path: str
    nvcc: bool


@dataclass(frozen=True)
class InstalledCudnn:
    #: As exact as its header, package or file name tells.
    version: str | None
    #: The library, or the header where there is no library.
    path: str
    #: `pip`, `conda`, `apt` or `loose`.
    origin: str
    #: The files of this copy that are not beside it.
    missing: tuple[str, ...]


def find_toolkits(python: Python) -> list[InstalledToolkit]:
    roots = [*_from_environment(*_PLACES["toolkit_variables"]), *_expand(*_PLACES["toolkits"]), *_environments(python)]
    if nvcc := shutil.which("nvcc"):
        roots.insert(0, Path(nvcc).resolve().parent.parent)
    # The headers come with the runtime's wheel, so only the compiler makes a wheel folder a toolkit.
    roots += [nvcc.parent.parent for nvcc in _under(map(Path, python.path), "nvidia/*/bin/nvcc")]
    return [
        InstalledToolkit(version, str(root), os.path.exists(root / "bin/nvcc"))
        for root in _distinct(roots)
        if (version := _toolkit_version(root))
    ]


def find_cudnns(python: Python) -> list[InstalledCudnn]:
    """Finds every cuDNN library, and every cuDNN header that has no library of its version."""
    environments = _environments(python)
    sites = _under([*environments, *_expand(*_PLACES["pip_prefixes"])], "lib/python3*/*-packages")
    cache, _ = output_of(shutil.which("ldconfig", path="/sbin:/usr/sbin") or "ldconfig", "-p", seconds=20)
    prefixes = [
        *(Path(path).parent for path in python.loaded_paths),
        *_under([*map(Path, python.path), *sites], *_PLACES["wheel_folders"]),
        *environments,
        *_from_environment(*_PLACES["cudnn_variables"], *_PLACES["toolkit_variables"], "LD_LIBRARY_PATH"),
        *(Path(path).parent for path in re.findall(r"libcudnn\.so.* => (/.*)", cache)),
        *_expand(*_PLACES["toolkits"], *_PLACES["cudnns"]),
    ]
    libraries = _under(_under(prefixes, *_PLACES["library_folders"]), "libcudnn.so*")
    copies = [_describe(library) for library in _distinct(libraries)]
    for header in _distinct(_headers(prefixes, *_PLACES["cudnn_headers"])):
        version = header_version(_text(header))
        if version and not any(numbers(copy.version or "")[:3] == numbers(version) for copy in copies):
            missing = (f"libcudnn.so.{numbers(version)[0]}",)
            copies.append(InstalledCudnn(version, str(header), _origin(header), missing))
    return copies


def _describe(library: Path) -> InstalledCudnn:
    """Takes the version from a header or a package beside the library, where that agrees with the file's name."""
    named = library.name.removeprefix("libcudnn.so").lstrip(".")
    prefix = library.parent.parent.parent if library.parent.name.endswith("-linux-gnu") else library.parent.parent
    stated = [header_version(_text(header)) for header in _headers([prefix, library.parent], *_PLACES["cudnn_headers"])]
    wheels = _under(library.parents[3:4], "nvidia_cudnn_cu*.dist-info")
    condas = _under([prefix], "conda-meta/cudnn-[0-9]*.json", "conda-meta/libcudnn-[0-9]*.json")
    stated += [re.sub(r".*?-([\d.]*\d).*", r"\1", package.name) for package in wheels + condas]
    version = next((one for one in stated if one and f"{one}.".startswith(named and f"{named}.")), named or None)
    major = (*numbers(version or ""), 0)[0]
    missing = tuple(part for part in cudnn_parts(major) if not _under([library.parent], f"{part}*"))
    return InstalledCudnn(version, str(library), _origin(library), missing)


def _origin(file: Path) -> str:
    if {"site-packages", "dist-packages"} & set(file.parts):
        return "pip"
    for manifest in _under(file.parents, "conda-meta/*cudnn*.json"):
        if f'"{file.relative_to(manifest.parent.parent)}"' in _text(manifest):
            return "conda"
    in_apt = any(f"{file}\n" in _text(manifest) for manifest in _expand("/var/lib/dpkg/info/*cudnn*.list"))
    return "apt" if in_apt else "loose"


def _toolkit_version(root: Path) -> str | None:
    for name, pattern in (("version.json", r'"version"\s*:\s*"([\d.]+)"'), ("version.txt", r"CUDA Version ([\d.]+)")):
        if stated := re.search(pattern, _text(root / name)):
            return stated[1]
    for header in _headers([root], "cuda.h"):
        if defined := re.search(r"#\s*define\s+CUDA_VERSION\s+(\d+)", _text(header)):
            return cuda_release(int(defined[1]))
    for runtime in _under(_under([root], *_PLACES["library_folders"]), "libcudart.so.*.*.*"):
        return ".".join(runtime.name.split(".")[2:4])
    return None


def _environments(python: Python) -> list[Path]:
    """This Python's prefix, the active environments, and every conda environment that we can find."""
    condas = _expand(*_PLACES["condas"])
    known = [Path(line) for path in _expand("~/.conda/environments.txt") for line in _text(path).splitlines() if line]
    active = _from_environment("CONDA_PREFIX", "VIRTUAL_ENV")
    return _distinct([Path(python.prefix), *active, *known, *condas, *_under(condas, "envs/*")])


def _headers(prefixes: Iterable[Path], *names: str) -> list[Path]:
    return _under(_under(prefixes, *_PLACES["header_folders"]), *names)


def _from_environment(*names: str) -> list[Path]:
    return [Path(folder) for name in names for folder in os.environ.get(name, "").split(":") if folder]


def _expand(*patterns: str) -> list[Path]:
    """Lists what matches globs that start with / or ~."""
    roots = {"/": Path("/"), "~": Path(os.path.expanduser("~"))}
    return [path for pattern in patterns for path in _under([roots[pattern[0]]], pattern.lstrip("~/"))]


def _under(folders: Iterable[Path], *patterns: str) -> list[Path]:
    """Lists what matches the globs in these folders. A folder that we may not read holds nothing."""
    pairs = product(folders, patterns)
    found = (folder / name for folder, pattern in pairs for name in sorted(glob.glob(pattern, root_dir=folder)))
    return list(filter(os.path.exists, found))


def _distinct(paths: Iterable[Path]) -> list[Path]:
    """Links resolved, so that one file with several names counts once."""
    return list(dict.fromkeys(Path(os.path.realpath(path)) for path in paths))


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            return path.read_text(errors="replace")
    return ""
