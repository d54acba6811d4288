"""What a framework's probe needs beyond its image.

A module here that is named after the framework offers `extras(gpu: bool, arch: str) -> Extras`. It may raise
MachineError, which makes the level "not-run" with that reason.
"""

import importlib
import importlib.util
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Extras:
    """Lent to one run of a probe. The image stays as it is."""

    #: Shared libraries by file name, in a folder at the end of LD_LIBRARY_PATH.
    libraries: Mapping[str, bytes] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    #: The host's network. Only ever at the user's request.
    network: bool = False


def extras_for(framework: str, *, gpu: bool, arch: str) -> Extras:
    name = f"{__name__}.{framework}"
    return importlib.import_module(name).extras(gpu, arch) if importlib.util.find_spec(name) else Extras()
