"""An entry to its images: the axes multiplied, and each key kept only where it has a meaning."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

from generator.core.versions import numbers
from generator.matrix.keys import AXES
from generator.matrix.mistakes import Mistakes, Place
from generator.matrix.spec import NO_CUDA, Spec


@dataclass(frozen=True)
class Entry:
    place: Place
    #: What each key's reader returned, defaults included.
    values: dict[str, Any]
    #: The keys that are typed on this very entry, not taken from `defaults` or a merge key.
    own: dict[str, Place]

    @property
    def size(self) -> int:
        return math.prod(len(self.values[key]) for key in AXES if key in self.values)


def expand(entry: Entry, mistakes: Mistakes) -> list[Spec]:
    """A key that suits only some of the images is left off the others. One that suits none is a mistake,
    unless it is inherited."""
    axes = {key: entry.values[key] for key in AXES if key in entry.values}
    shared = {key: value for key, value in entry.values.items() if key not in AXES}
    if requirements := shared.pop("requirements", ()):
        shared["packages"] = tuple(dict.fromkeys(shared.get("packages", ()) + requirements))
    specs: dict[tuple[object, ...], Spec] = {}
    dropped: dict[str, list[str]] = {}
    count = 0
    for values in itertools.product(*axes.values()):
        spec = Spec(**dict(zip(axes, values, strict=True)), **shared, origin=str(entry.place))
        if spec.framework == "cuda" and spec.cuda == NO_CUDA:
            continue
        count += 1
        for key, reason in _meaningless(spec).items():
            spec = replace(spec, **{key: getattr(Spec, key)})
            dropped.setdefault(key, []).append(reason)
        specs.setdefault(tuple(getattr(spec, key) for key in AXES), spec)
    if entry.size and not count:
        mistakes.add(entry.place, "The framework cuda is CUDA and cuDNN alone, so it cannot have `cuda: none`.")
    for key, reasons in dropped.items():
        if key in entry.own and len(reasons) == count:
            mistakes.add(entry.own[key], f"`{key}` does not apply here: {reasons[0]}.")
    return list(specs.values())


def _meaningless(spec: Spec) -> dict[str, str]:
    """The keys that are set and cannot apply to this image, each with the reason."""
    reasons = {}
    if spec.cuda == NO_CUDA:
        reasons = dict.fromkeys(("cudnn", "gpus", "devel"), "an image with `cuda: none` is for the CPU alone")
    elif spec.devel and spec.cuda and numbers(spec.cuda)[0] < 12:
        reasons["devel"] = "nvcc can be added with CUDA 12 and later"
    if spec.framework == "cupy":
        reasons["cudnn"] = "CuPy has no cuDNN"
    if spec.framework == "cuda":
        reasons["version"] = "the framework cuda has no version of its own; use `cuda` and `cudnn`"
    if spec.cpu:
        from generator.solver import parse_cpu

        if (arch := parse_cpu(spec.cpu).arch) != spec.arch:
            reasons["cpu"] = f"{spec.cpu} is an {arch} CPU, and `arch` is {spec.arch}"
    return {key: reason for key, reason in reasons.items() if getattr(spec, key)}
