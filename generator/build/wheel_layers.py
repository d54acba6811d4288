"""Groups a lock's wheels into layers.

The classic image store shares layers only along a common prefix, so the order is fixed: what the most frameworks
need comes first. Heavy wheels stand alone, which keeps each layer under 1 GB and lets pulls run side by side."""

from collections.abc import Iterable
from typing import NamedTuple

from generator.components.steps import Pin, Wheels
from generator.cuda import libraries
from generator.lock.model import Lock, Wheel
from generator.matrix.spec import Spec

#: Download sizes from which a wheel gets its own layer. The user's is low, so that adding one moves few bytes.
_HEAVY, _HEAVY_FOR_USER = 60_000_000, 8_000_000
_MOST_HEAVY_LAYERS = 20
#: Second copies of CUDA libraries inside other wheels, below site-packages. Triton's profiler has two of CUPTI.
_SURPLUS = {"triton": "triton/backends/nvidia/lib/cupti*"}


class WheelLayers(NamedTuple):
    cuda: list[Wheels]
    framework: list[Wheels]
    user: list[Wheels]


def wheel_layers(spec: Spec, lock: Lock) -> WheelLayers:
    cuda: dict[str, list[Wheel]] = {library.layer: [] for library in libraries.LIBRARIES}
    framework, user = [], []
    for wheel in lock.wheels:
        library = libraries.of_wheel(wheel.name)
        if library and library.layer:
            cuda[library.layer].append(wheel)
        elif wheel.name in lock.user_wheels and library is None:
            user.append(wheel)
        else:
            framework.append(wheel)
    urls = {index.name: index.url for index in spec.indexes}
    return WheelLayers(
        _layers(cuda.items(), urls),
        _layers(_by_weight(framework, _HEAVY, "Python packages"), urls),
        _layers(_by_weight(user, _HEAVY_FOR_USER, "Your packages"), urls),
    )


def _by_weight(wheels: list[Wheel], heavy_from: int, title_of_rest: str) -> list[tuple[str, list[Wheel]]]:
    heaviest = sorted(wheels, key=lambda wheel: -wheel.size)[:_MOST_HEAVY_LAYERS]
    heavy = [wheel for wheel in heaviest if wheel.size >= heavy_from]
    return [*((wheel.name, [wheel]) for wheel in heavy), (title_of_rest, [w for w in wheels if w not in heavy])]


def _layers(groups: Iterable[tuple[str, list[Wheel]]], urls: dict[str, str]) -> list[Wheels]:
    """One layer for each group and index: an installer that knows one index cannot be led to another."""
    layers = []
    for title, wheels in groups:
        for index in dict.fromkeys(wheel.index for wheel in wheels):
            pins = tuple(Pin(wheel.name, wheel.version, wheel.sha256) for wheel in wheels if wheel.index == index)
            surplus = tuple(_SURPLUS[pin.name] for pin in pins if pin.name in _SURPLUS)
            comment = f"{title}, from {index}" if index else title
            layers.append(Wheels(pins, urls[index] if index else None, surplus, comment=comment))
    return layers
