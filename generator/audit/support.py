"""The GPU code that a stack holds."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass

from generator.audit.stack import Stack
from generator.cuda import libraries

#: A target with this many entries is real support in a library that splits its kernels by architecture.
_SUBSTANTIAL = 12
#: What nvcc's link step leaves in a library, such as cuFFT, that keeps its kernels elsewhere.
_DEFAULT_TARGETS = ("sm_30", "sm_35", "sm_52", "sm_75")


@dataclass(frozen=True)
class Code:
    """One binary's GPU code."""

    path: str
    targets: tuple[str, ...]
    entries: int
    #: The framework's own kernels.
    own: bool = False
    #: Only some features need it.
    optional: bool = False


def code_in(path: str, counts: Mapping[str, int], *, own: bool = False, optional: bool = False) -> Code:
    """A framework compiles every kernel for each GPU that it supports, so a target with far fewer entries than the
    others is a stray. NVIDIA's libraries have many times more kernels for some GPUs than for others.
    """
    most = max(counts.values(), default=0)
    usual = statistics.median_high([count for count in counts.values() if count >= _SUBSTANTIAL] or [0]) if own else 0

    def is_stray(count: int) -> bool:
        return (count == 1 and most > 2) or count * 4 <= (most if count < _SUBSTANTIAL else usual)

    targets = [target for target, count in counts.items() if not is_stray(count)]
    if (libraries.family(path) or "").startswith(("cufft", "nvblas", "npp")) and sum(counts.values()) == 1:
        targets = [target for target in targets if target not in _DEFAULT_TARGETS]
    targets.sort(key=lambda target: (target[0] == "c", len(target.rstrip("af")), target))
    return Code(path, tuple(targets), sum(counts.values()), own, optional)


def code_of(stack: Stack) -> list[Code]:
    """The framework's largest binary comes first."""
    binaries = stack.install.binaries if stack.install else ()
    found = []
    for path, library in stack.loaded.items():
        family = libraries.family(path) or ""
        if stack.install:
            optional = path not in binaries and (not family or bool(libraries.OPTIONAL.match(family)))
        else:
            optional = family != "nccl" and bool(libraries.OPTIONAL.match(family))
        found.append(code_in(path, library.elf.gpu_code, own=path in binaries, optional=optional))
    return sorted((code for code in found if code.targets), key=lambda code: (not code.own, -code.entries))
