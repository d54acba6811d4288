"""The CUDA libraries that a Python really loads, seen in child processes so that a crash there is only a fact."""

import json
import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from generator.components import frameworks
from generator.core.errors import InputError
from generator.cuda.cudnn import decode_cudnn
from generator.cuda.libraries import LIBRARIES, family, named_version
from generator.cuda.releases import cuda_release
from generator.diagnose import loads_probe

_PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Library:
    name: str
    version: str | None
    path: str


@dataclass(frozen=True)
class Framework:
    """What importing a framework showed. What it could not tell is None."""

    name: str
    version: str | None
    cuda: bool | None
    gpus: int | None
    gpu_code: tuple[str, ...]
    libraries: tuple[Library, ...]
    failure: str | None


@dataclass(frozen=True)
class Python:
    executable: str
    version: str
    prefix: str
    path: tuple[str, ...]
    #: What the loader gives a program that asks for a library by name alone.
    libraries: tuple[Library, ...]
    frameworks: tuple[Framework, ...]

    @property
    def loaded_paths(self) -> list[str]:
        theirs = (library for framework in self.frameworks for library in framework.libraries)
        return [library.path for library in (*self.libraries, *theirs)]


def examine_python(executable: str) -> tuple[Python, dict[str, str]]:
    """The Python, and what each of its frameworks printed while it started."""
    scripts = {each.module: str(each.folder / "doctor.py") for each in frameworks().values() if each.module}
    by_name = {"cuda": ["1"]} | {library.files.partition("\\")[0]: library.sonames for library in LIBRARIES}
    own, _ = _probe(executable, "interpreter", json.dumps([by_name, list(scripts)]))
    if "prefix" not in own:
        raise InputError(f"Could not examine {executable}: {own['failure']}", "Give --python a Python 3.7 or later.")
    with ThreadPoolExecutor(3) as pool:
        asked = pool.map(lambda name: _probe(executable, name, scripts[name]), own["frameworks"])
        answers = dict(zip(own["frameworks"], asked, strict=True))
    found = tuple(
        Framework(
            name=name,
            version=answer.get("version"),
            cuda=answer.get("cuda"),
            gpus=answer.get("gpus"),
            gpu_code=tuple(answer.get("gpu_code", ())),
            libraries=_libraries(answer),
            failure=answer.get("failure"),
        )
        for name, (answer, _) in answers.items()
    )
    python = Python(executable, own["version"], own["prefix"], tuple(own["path"]), _libraries(own), found)
    return python, {name: printed for name, (_, printed) in answers.items()}


def _probe(executable: str, *arguments: str) -> tuple[dict[str, Any], str]:
    try:
        done = subprocess.run(
            [executable, "-B", loads_probe.__file__, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
            env=os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"},
        )
    except subprocess.TimeoutExpired:
        return {"failure": f"no answer in {_PATIENCE_SECONDS} s"}, ""
    except OSError as error:
        return {"failure": error.strerror}, ""
    printed, mark, answer = done.stdout.rpartition(loads_probe.MARK)
    if mark:
        return json.loads(answer.partition("\n")[0]), printed + done.stderr
    status = done.returncode
    failure = f"{signal.strsignal(-status)} (signal {-status})" if status < 0 else f"exit status {status}"
    return {"failure": failure}, done.stdout + done.stderr


def _libraries(answer: dict[str, Any]) -> tuple[Library, ...]:
    libraries = []
    for path in answer.get("mapped", ()):
        driver = re.fullmatch(r"libcuda\.so\.?([\d.]*)", Path(path).name)
        name = "cuda" if driver else family(path)
        if name and "_" not in name and "-" not in name:  # Parts, such as cuDNN's, go with their library.
            version = (driver[1] if driver else named_version(path)) or None
            if number := answer["versions"].get(path):
                version = decode_cudnn(number) if name == "cudnn" else cuda_release(number)
            libraries.append(Library(f"lib{name}", version, path))
    return tuple(sorted(libraries, key=lambda library: library.name.lower()))
