"""Which GPUs a piece of compiled code runs on."""

import re
from collections.abc import Iterable
from typing import Literal

Capability = tuple[int, int]
Support = Literal["native", "ptx"]

_TARGET = re.compile(r"(sm|compute)_(\d+)(\d)([af]?)")


def serves(code: Iterable[str], capability: Capability) -> Support | None:
    """How targets such as `sm_86` and `compute_90a` reach a GPU, if they do."""
    support: Support | None = None
    for target in code:
        if not (parts := _TARGET.fullmatch(target)):
            continue
        kind, built, suffix = parts[1], (int(parts[2]), int(parts[3])), parts[4]
        if built > capability or (suffix == "a" and built != capability):
            continue
        if built[0] != capability[0] and (kind == "sm" or suffix):
            continue
        if kind == "sm":
            return "native"
        support = "ptx"
    return support


def targets(text: str) -> tuple[str, ...]:
    """The tables' `80 90+PTX` as sm_80, sm_90 and compute_90."""
    words = text.split()
    machine = (f"sm_{word.removesuffix('+PTX')}" for word in words if not word.startswith("compute_"))
    ptx = (f"compute_{word.removesuffix('+PTX')}" for word in words if word.endswith("+PTX"))
    return (*machine, *ptx, *(word for word in words if word.startswith("compute_")))


def capability_of(target: int | str) -> Capability:
    """86 gives (8, 6)."""
    return divmod(int(target), 10)


def dotted(capability: Capability) -> str:
    return f"{capability[0]}.{capability[1]}"
