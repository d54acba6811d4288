"""What images are made of. Each folder here is one component: a framework, or an add-on such as `ssh`.

A folder holds `component.toml`, whose keys are the fields of `Component`. A framework also has `builds.toml`.
Where data is not enough, the folder's `__init__.py` defines `Recipe`, a subclass of `Component`.
"""

import importlib
from functools import cache
from pathlib import Path

from generator.components.component import Binaries, Component, Contents
from generator.core.errors import InputError
from generator.core.tables import table
from generator.core.text import nearest, quoted


@cache
def components() -> dict[str, Component]:
    """Every component by its name, in the order of preference."""
    found = [_load(path.parent) for path in Path(__file__).parent.glob("*/component.toml")]
    return {each.name: each for each in sorted(found, key=lambda each: (each.order, each.name))}


@cache
def frameworks() -> dict[str, Component]:
    return {name: each for name, each in components().items() if not each.addon}


def framework_name(text: str) -> str | None:
    """The framework that `text` names, in any letter case or by an alias."""
    return next((name for name, each in frameworks().items() if text.strip().lower() in (name, *each.aliases)), None)


def parse_framework(text: str) -> Component:
    """The framework that `text` names. An unknown one is an InputError."""
    if name := framework_name(text):
        return frameworks()[name]
    synonyms = {word: name for name, each in frameworks().items() for word in (*each.aliases, *each.mistaken_for)}
    raise InputError(f"Unknown framework {quoted(text)}.", nearest(text, frameworks(), synonyms))


def _load(folder: Path) -> Component:
    data = dict(table(str(folder / "__init__.py"), "component"))
    module = importlib.import_module(f"{__name__}.{folder.name}")
    kind: type[Component] = getattr(module, "Recipe", Component)
    shared = data.pop("image", {})
    cpu, cuda = (Contents(**shared | data.pop(variant, {})) for variant in ("cpu", "cuda"))
    return kind(folder, cpu=cpu, cuda=cuda, binaries=Binaries(**data.pop("binaries", {})), **data)
