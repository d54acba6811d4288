"""Dotted versions and their prefixes, as images.yaml and tags write them."""

import re
from functools import cache

from generator.core.errors import InputError

_TYPED = re.compile(r"[vr]?(\d{1,8}(?:\.\d{1,8}){0,4})(?:\.[x*]|(?:\.?(?:a|b|rc|post|dev)\d*)*)(?:\+\S+)?", re.ASCII)
_RELEASE = re.compile(r"\d+(?:\.\d+)*")


def numbers(version: str) -> tuple[int, ...]:
    """The leading numbers, for ordering: `1.8.0.post0` gives (1, 8, 0)."""
    release = _RELEASE.match(version)
    return tuple(int(part) for part in release[0].split(".")) if release else ()


def matches(version: str, prefix: str | None) -> bool:
    """Whether `version` is `prefix` or lies under it: 12.8 is under 12, and 3.10 is not under 3.1."""
    return prefix is None or version == prefix or version.startswith(prefix + ".")


def series(version: str) -> str:
    """Major and minor: `9.10.2.21` gives `9.10`."""
    return ".".join(version.split(".")[:2])


@cache
def overlap(one: str, other: str | None) -> bool:
    """Whether two versions agree as far as both go: 2.10 and 2.10.1 do. None agrees with all."""
    return other is None or all(a == b for a, b in zip(numbers(one), numbers(other), strict=False))


@cache
def older(one: str, other: str) -> bool:
    """Whether `one` is certainly older: 525 may be 525.60.13, so it is not."""
    return not overlap(one, other) and numbers(one) < numbers(other)


def parse_version(field: str, text: str, example: str) -> str:
    """The plain numbers of a version as people type it: v12.8, 12.x or 2.7.1+cu118."""
    version = _TYPED.fullmatch(text.strip().lower())
    # 118 and 312 lack their dot; they are not releases of the far future.
    if version and (field not in ("cuda", "python") or numbers(version[1])[0] < 30):
        return version[1]
    raise InputError(f"{text!r} is not valid for {field}.", f"Give a version such as {example}.")
