"""The CUDA toolkits and copies of cuDNN on this host's disk. Files are read, never run."""

import glob
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from generator.core.versions import numbers
from generator.cuda.cudnn import cudnn_parts, header_version
from generator.cuda.releases import cuda_release
from generator.diagnose.loads import Python

_TOOLKITS = ("/usr/local/cuda*", "/opt/cuda*", "/usr/lib/cuda", "/opt/nvidia/hpc_sdk/*/*/cuda/[0-9]*", "~/cuda*")
_TOOLKIT_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT")
_CUDNN_PREFIXES = ("/usr", "/usr/local", "/usr/local/cudnn*", "/opt/*", "~/.local", "~/cudnn*", "~/Downloads/cud*")
_CUDNN_VARIABLES = ("CUDNN_PATH", "CUDNN_HOME", "CUDNN_ROOT", "CUDNN_DIR", "CUDNN_LIBRARY", "CUDNN_INCLUDE_DIR")
_CONDA_PREFIXES = ("~/*conda*", "~/*forge*", "~/micromamba", "~/.conda", "/opt/conda")
_LIBRARY_FOLDERS = (".", "lib", "lib64", "lib/*-linux-gnu", "targets/*/lib")
_HEADER_FOLDERS = (".", "include", "include/*-linux-gnu", "targets/*/include")
_WHEEL_FOLDERS = ("nvidia/*", "torch")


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
    roots = [*_from_environment(_TOOLKIT_VARIABLES), *_expand(_TOOLKITS), *_environments(python)]
    if nvcc := shutil.which("nvcc"):
        roots.insert(0, Path(nvcc).resolve().parent.parent)
    # The headers come with the runtime's wheel, so only the compiler makes a wheel folder a toolkit.
    roots += [nvcc.parent.parent for nvcc in _under(map(Path, python.path), ["nvidia/*/bin/nvcc"])]
    return [
        InstalledToolkit(version, str(root), os.path.exists(root / "bin/nvcc"))
        for root in _distinct(roots)
        if (version := _toolkit_version(root))
    ]


def find_cudnns(python: Python) -> list[InstalledCudnn]:
    environments = _environments(python)
    sites = [
        *map(Path, python.path),
        *_under([*environments, *_expand(["~/.local", "/usr/local"])], ["lib/python3*/*-packages"]),
    ]
    prefixes = _distinct(
        [
            *(Path(path).parent for path in python.loaded_paths),
            *_under(sites, _WHEEL_FOLDERS),
            *environments,
            *_from_environment((*_CUDNN_VARIABLES, *_TOOLKIT_VARIABLES, "LD_LIBRARY_PATH")),
            *_loader_cache_folders(),
            *_expand((*_TOOLKITS, *_CUDNN_PREFIXES)),
        ]
    )
    files = _distinct(_under(_under(prefixes, _LIBRARY_FOLDERS), ["libcudnn.so*"]))
    copies = [_describe(library) for library in files]
    for header in _distinct(
        _under(_under(prefixes, _HEADER_FOLDERS), ["cudnn.h", "cudnn_v[0-9].h", "cudnn_version*.h"])
    ):
        version = header_version(_text(header))
        if version and not any(numbers(copy.version or "")[:3] == numbers(version) for copy in copies):
            copies.append(
                InstalledCudnn(version, str(header), _origin(header), (f"libcudnn.so.{numbers(version)[0]}",))
            )
    return copies


def _describe(library: Path) -> InstalledCudnn:
    named = library.name.removeprefix("libcudnn.so").lstrip(".")
    prefix = library.parent.parent.parent if library.parent.name.endswith("-linux-gnu") else library.parent.parent
    headers = _under(
        _under([prefix, library.parent], _HEADER_FOLDERS), ["cudnn_version*.h", "cudnn.h", "cudnn_v[0-9].h"]
    )
    packages = [
        *_under(library.parents[3:4], ["nvidia_cudnn_cu*.dist-info"]),
        *_under([prefix], ["conda-meta/cudnn-[0-9]*.json", "conda-meta/libcudnn-[0-9]*.json"]),
    ]
    stated = [
        *map(header_version, map(_text, headers)),
        *(re.sub(r".*?-([\d.]*\d).*", r"\1", path.name) for path in packages),
    ]
    version = next((one for one in stated if one and f"{one}.".startswith(named and f"{named}.")), named or None)
    major = (*numbers(version or ""), 0)[0]
    missing = tuple(part for part in cudnn_parts(major) if not any(_under([library.parent], [f"{part}*"])))
    return InstalledCudnn(version, str(library), _origin(library), missing)


def _origin(file: Path) -> str:
    if {"site-packages", "dist-packages"} & set(file.parts):
        return "pip"
    lists = {
        "conda": _under(file.parents, ["conda-meta/*cudnn*.json"]),
        "apt": _expand(["/var/lib/dpkg/info/*cudnn*.list"]),
    }
    for origin, manifests in lists.items():
        for manifest in manifests:
            listed = f'"{file.relative_to(manifest.parent.parent)}"' if origin == "conda" else f"{file}\n"
            if listed in _text(manifest):
                return origin
    return "loose"


def _toolkit_version(root: Path) -> str | None:
    for name, pattern in (("version.json", r'"version"\s*:\s*"([\d.]+)"'), ("version.txt", r"CUDA Version ([\d.]+)")):
        if stated := re.search(pattern, _text(root / name)):
            return stated[1]
    for header in _under(_under([root], _HEADER_FOLDERS), ["cuda.h"]):
        if defined := re.search(r"#\s*define\s+CUDA_VERSION\s+(\d+)", _text(header)):
            return cuda_release(int(defined[1]))
    for runtime in _under(_under([root], _LIBRARY_FOLDERS), ["libcudart.so.*.*.*"]):
        return ".".join(runtime.name.split(".")[2:4])
    return None


def _environments(python: Python) -> list[Path]:
    """This Python's prefix, the active environments, and every conda environment that we can find."""
    condas = list(_expand(_CONDA_PREFIXES))
    known = [Path(line) for path in _expand(["~/.conda/environments.txt"]) for line in _text(path).splitlines() if line]
    active = _from_environment(("CONDA_PREFIX", "VIRTUAL_ENV"))
    return _distinct([Path(python.prefix), *active, *known, *condas, *_under(condas, ["envs/*"])])


def _loader_cache_folders() -> list[Path]:
    ldconfig = shutil.which("ldconfig", path="/sbin:/usr/sbin") or "ldconfig"
    try:
        cache = subprocess.run([ldconfig, "-p"], capture_output=True, errors="replace", timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    return [Path(path).parent for path in re.findall(r"libcudnn\.so.* => (/.*)", cache)]


def _from_environment(names: Iterable[str]) -> list[Path]:
    return [Path(folder) for name in names for folder in os.environ.get(name, "").split(":") if folder]


def _expand(patterns: Iterable[str]) -> Iterator[Path]:
    for pattern in patterns:
        root = os.path.expanduser("~") if pattern.startswith("~") else "/"
        yield from _under([Path(root)], [pattern.lstrip("~/")])


def _under(folders: Iterable[Path], patterns: Iterable[str]) -> Iterator[Path]:
    """What exists there; a folder that we may not read holds nothing."""
    for folder in folders:
        for pattern in patterns:
            yield from (
                folder / name for name in sorted(glob.glob(pattern, root_dir=folder)) if os.path.exists(folder / name)
            )


def _distinct(paths: Iterable[Path]) -> list[Path]:
    """Links resolved, so that one file with several names counts once."""
    return list(dict.fromkeys(Path(os.path.realpath(path)) for path in paths))


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            return path.read_text(errors="replace")
    return ""
