"""Entries to their images: the axes multiplied, each key kept only where it has a meaning, and `exclude` applied."""

import itertools
import re
from dataclasses import replace
from typing import Any

from generator.components import frameworks
from generator.core.platform import NO_CUDA
from generator.core.versions import numbers
from generator.hardware.cpus import parse_cpu
from generator.matrix.mistakes import Mistakes
from generator.matrix.model import Axes, Entry, Rule
from generator.matrix.spec import Spec

AXES = Axes.names()


def values_of(entry: Entry, defaults: Entry | None) -> dict[str, Any]:
    """What the entry says, over what `defaults` says, by key."""
    values = {} if defaults is None else {k: v for k, v in defaults.given().items() if k not in entry.typed.nulls}
    return values | entry.given()


def expand(entry: Entry, values: dict[str, Any], mistakes: Mistakes) -> list[Spec]:
    """A key that suits only some of the images is left off the others. One that suits none is a mistake,
    unless it is inherited."""
    axes = {key: values[key] for key in AXES if key in values}
    shared = {key: value for key, value in values.items() if key not in (*AXES, "requirements")}
    shared["packages"] = tuple(dict.fromkeys(values.get("packages", ()) + values.get("requirements", ())))
    place = entry.typed.place
    every = [
        Spec(**dict(zip(axes, row, strict=True)), **shared, origin=str(place))
        for row in itertools.product(*axes.values())
    ]
    possible = [spec for spec in every if spec.cuda != NO_CUDA or frameworks()[spec.framework].versioned]
    if every and not possible:
        mistakes.add(place, "The framework cuda is CUDA and cuDNN alone, so it cannot have `cuda: none`.")
    dropped = list(map(_meaningless, possible))
    for key, key_place in entry.typed.own.items():
        if possible and all(key in reasons for reasons in dropped):
            mistakes.add(key_place, f"`{key}` does not apply here: {dropped[0][key]}.")
    specs: dict[tuple[object, ...], Spec] = {}
    for spec, reasons in zip(possible, dropped, strict=True):
        spec = replace(spec, **{key: getattr(Spec, key) for key in reasons})
        specs.setdefault(tuple(getattr(spec, key) for key in AXES), spec)
    return list(specs.values())


def _meaningless(spec: Spec) -> dict[str, str]:
    """The keys that are set and cannot apply to this image, each with the reason."""
    reasons, framework = {}, frameworks()[spec.framework]
    if spec.cuda == NO_CUDA:
        reasons = dict.fromkeys(("cudnn", "gpus", "devel"), "an image with `cuda: none` is for the CPU alone")
    elif spec.devel and spec.cuda and numbers(spec.cuda)[0] < 12:
        reasons["devel"] = "nvcc can be added with CUDA 12 and later"
    if not framework.uses_cudnn:
        reasons["cudnn"] = f"{framework.title} has no cuDNN"
    if not framework.versioned:
        reasons["version"] = f"the framework {framework.name} has no version of its own; use `cuda` and `cudnn`"
    if spec.cpu and (arch := parse_cpu(spec.cpu).arch) != spec.arch:
        reasons["cpu"] = f"{spec.cpu} is an {arch} CPU, and `arch` is {spec.arch}"
    return {key: reason for key, reason in reasons.items() if getattr(spec, key)}


def matches_of(specs: list[Spec], rules: tuple[Rule, ...]) -> list[set[int]]:
    """For each rule, the positions of the images that it matches. A null key matches those that leave it out."""
    having: dict[tuple[str, str | None], set[int]] = {}
    for position, spec in enumerate(specs if rules else ()):
        for key in Rule.names():
            for value in _covering(key, getattr(spec, key)):
                having.setdefault((key, value), set()).add(position)
    found = []
    for rule in rules:
        said = dict.fromkeys(rule.typed.nulls, (None,)) | rule.given()
        by_key = [set[int]().union(*(having.get((key, value), ()) for value in values)) for key, values in said.items()]
        found.append(set.intersection(*by_key))
    return found


def _covering(key: str, value: str | None) -> list[str | None]:
    """What a rule can say to match this value: 12.8.1 is matched by 12, 12.8 and 12.8.1."""
    if value is None or key == "name":
        return [value]
    return [value, *(value[: separator.start()] for separator in re.finditer("[.+]", value))]
