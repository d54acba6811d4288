"""Runs in the Python under examination (3.7 or later, standard library only) and reports what it loads.

    loads_probe.py interpreter JSON   the interpreter, its frameworks, and what the loader finds by name alone
    loads_probe.py MODULE SCRIPT      imports the framework, and lists the libraries that are then in the process

The answer is one line of JSON after MARK, since frameworks print what they like.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib.util
import json
import os
import platform
import runpy
import sys
from typing import Any

MARK = "gpu-images-loads: "


def _mapped() -> list[str]:
    try:
        with open("/proc/self/maps", errors="replace") as maps:
            return sorted({line[line.index("/") :].rstrip("\n") for line in maps if "/" in line and ".so" in line})
    except OSError:
        return []


def _version(path: str) -> int | None:
    """Asks a library itself for its version: a file's name often holds only the major."""
    name, number = os.path.basename(path), ctypes.c_int()
    with contextlib.suppress(OSError, AttributeError):
        if name.startswith("libcudnn.so"):
            return int(ctypes.CDLL(path).cudnnGetVersion())
        if name.startswith(("libcudart.so", "libcudart-")):
            ctypes.CDLL(path).cudaRuntimeGetVersion(ctypes.byref(number))
    return number.value or None


def _interpreter(by_name: dict[str, list[str]], modules: list[str]) -> dict[str, Any]:
    for library, majors in by_name.items():
        for major in majors:
            with contextlib.suppress(OSError):
                ctypes.CDLL(f"lib{library}.so.{major}")
                break
    specs = (importlib.util.find_spec(name) for name in modules)
    return {
        "version": platform.python_version(),
        "prefix": sys.prefix,
        "path": [folder for folder in sys.path if os.path.isdir(folder)],
        "frameworks": [spec.name for spec in specs if spec and spec.origin],
    }


def _framework(name: str, script: str) -> dict[str, Any]:
    """Imports a framework. Its component's script, if there is one, has `facts(module)`, which may give `cuda`
    (whether the build supports it), `gpus` (how many it sees) and `gpu_code` (its targets)."""
    module = importlib.import_module(name)
    facts = runpy.run_path(script)["facts"](module) if os.path.exists(script) else {}
    return {"version": str(module.__version__), **facts}


def main() -> None:
    try:
        answer = _interpreter(*json.loads(sys.argv[2])) if sys.argv[1] == "interpreter" else _framework(*sys.argv[1:])
    except Exception as error:
        answer = {"failure": f"{type(error).__name__}: {error}"}
    answer["mapped"] = {path: _version(path) for path in _mapped()}
    print("\n" + MARK + json.dumps(answer), flush=True)
    os._exit(0)  # Some frameworks crash or hang while they shut down.


if __name__ == "__main__":
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(os.path.realpath(__file__))]
    main()
