"""CPU names, as lscpu prints them and as people type them."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from generator.core.errors import InputError
from generator.core.tables import table
from generator.core.text import suggestion

#: What an image must run on when its entry names no `cpu`.
DEFAULT_CPUS = {"amd64": "sandybridge", "arm64": "cortex-a72"}
_BY_LEVEL = "Give a generation such as sandybridge, or a level such as x86-64-v2: `ld.so --help` lists a host's levels."
_NOISE = re.compile(r"^model name:|\((r|tm)\)|[®™]|@.*|\b\d+-cores?\b|\bwith radeon.*|\b(cpu|processor)\b")


@dataclass(frozen=True)
class Cpu:
    #: The generation, such as `sandybridge`.
    name: str
    arch: str
    #: As /proc/cpuinfo names them.
    features: frozenset[str]
    #: The model for qemu's `-cpu`.
    qemu: str = ""


@cache
def parse_cpu(text: str) -> Cpu:
    """A model, a generation or a level. An unknown or ambiguous name is an InputError."""
    name = _plain(text[:200])
    rows = table(__file__, "cpus")["models"]
    for row in rows:
        if name == _plain(row["name"]):
            return _cpu(row)
    for row in rows:
        if "match" in row and re.search(row["match"], name):
            return _cpu(row)
    for pattern, generations in table(__file__, "cpus")["ambiguous"].items():
        if re.search(pattern, name):
            raise InputError(f"The CPU {text!r} could be any of {generations}, or another generation.", _BY_LEVEL)
    raise InputError(f"Unknown CPU {text!r}.", suggestion(name, (row["name"] for row in rows)) + _BY_LEVEL)


def cpu_ladder(arch: str) -> tuple[Cpu, ...]:
    """The generations to test on, oldest first."""
    steps = (_cpu(row) for row in table(__file__, "cpus")["models"] if row.get("ladder"))
    return tuple(sorted((cpu for cpu in steps if cpu.arch == arch), key=lambda cpu: len(cpu.features)))


def _plain(text: str) -> str:
    name = " ".join(re.findall(r"[a-z0-9]+", _NOISE.sub(" ", text.lower().strip())))
    return re.sub(r"^(intel|amd|aws|nvidia) (?=.)", "", name)


def _cpu(row: dict[str, Any]) -> Cpu:
    arch, levels = next(
        (arch, levels) for arch, levels in table(__file__, "cpus")["levels"].items() if row["level"] in levels
    )
    reached = list(levels)[: list(levels).index(row["level"]) + 1]
    return Cpu(row["name"], arch, frozenset(" ".join(levels[level] for level in reached).split()), row["qemu"])


def promised_cpu(arch: str, named: str | None = None) -> Cpu:
    """The oldest CPU that an image must run on: the one that it names, or the default."""
    return parse_cpu(named or DEFAULT_CPUS[arch])
