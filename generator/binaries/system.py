"""The one table from a system library to the apt package that brings it."""

import re
from collections.abc import Iterable

from generator.core.tables import table


def apt_package(library: str) -> str | None:
    """`libgl1` for libGL.so.1; None for a library that the table does not know."""
    rows: dict[str, str] = table(__file__, "system")
    return next(
        (package for package, names in rows.items() if re.fullmatch(rf"lib(?:{names})\.so[.\d]*", library)), None
    )


def apt_packages(libraries: Iterable[str]) -> list[str]:
    """The packages of those libraries that the table knows, sorted."""
    return sorted(set(filter(None, map(apt_package, libraries))))


def apt_line(libraries: Iterable[str]) -> str | None:
    """The line of images.yaml that brings these libraries, such as `apt: [libgl1]`; None if it knows none of them."""
    packages = apt_packages(libraries)
    return f"apt: [{', '.join(packages)}]" if packages else None
