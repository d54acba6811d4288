"""Reads the fact tables, which are TOML files beside the modules that interpret them."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from generator.core.errors import FactoryError
from generator.core.versions import numbers


@cache
def table(beside: str, name: str) -> dict[str, Any]:
    """Reads NAME.toml from the folder of the module whose `__file__` is `beside`."""
    path = Path(beside).with_name(f"{name}.toml")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8"))
    except tomllib.TOMLDecodeError as error:
        raise FactoryError(f"{path} is not valid TOML: {error}") from error


@cache
def expand(spans: str) -> tuple[str, ...]:
    """`1.13 2.0-2.2` gives 1.13, 2.0, 2.1 and 2.2: a range counts in its last number."""
    versions: list[str] = []
    for span in spans.split():
        first, _, last = span.partition("-")
        *stem, start = numbers(first)
        versions += (".".join(map(str, (*stem, n))) for n in range(start, numbers(last or first)[-1] + 1))
    return tuple(versions)


@cache
def covers(spans: str, cuda: str) -> bool:
    """Whether a CUDA release is in spans such as `11.8 12.1+`, where `+` reaches to the end of the major."""
    release = numbers(cuda)
    return any(
        numbers(span) <= release < (numbers(span)[0] + 1,) if span.endswith("+") else cuda in expand(span)
        for span in spans.split()
    )
