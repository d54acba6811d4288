"""Groups a lock's wheels into layers.

The classic image store shares layers only along a common prefix, so the order is fixed: what the most frameworks
need comes first. Heavy wheels stand alone, which keeps each layer under 1 GB and lets pulls run side by side."""

from collections.abc import Iterable
from dataclasses import dataclass

from generator.cuda import libraries as cuda_wheels
from generator.lock.model import Lock, Wheel
from generator.matrix.spec import Spec

_CUDA_LAYERS = {
    "CUDA runtime": ("cuda-runtime", "cuda-nvrtc", "nvjitlink"),
    "cuBLAS": ("cublas",),
    "cuFFT": ("cufft",),
    "cuDNN": ("cudnn",),
    "cuSPARSE and cuSOLVER": ("cusparse", "cusolver"),
    "NCCL": ("nccl",),
    "NVSHMEM and CUPTI": ("nvshmem", "cuda-cupti"),
    "cuRAND": ("curand",),
    "cuSPARSELt": ("cusparselt",),
    "CUDA compiler": ("cuda-nvcc", "cuda-crt", "nvvm"),
}
_TITLES = {part: title for title, parts in _CUDA_LAYERS.items() for part in parts}
#: Download sizes from which a wheel gets its own layer. The user's is low, so that adding one moves few bytes.
_HEAVY, _HEAVY_FOR_USER = 60_000_000, 8_000_000
_MOST_HEAVY_LAYERS = 20
#: Second copies of CUDA libraries inside other wheels, below site-packages. Triton's profiler has two of CUPTI.
_SURPLUS = {"triton": "triton/backends/nvidia/lib/cupti*"}


@dataclass(frozen=True)
class Layer:
    title: str
    wheels: tuple[Wheel, ...]
    index_url: str | None

    @property
    def surplus(self) -> list[str]:
        return [_SURPLUS[wheel.name] for wheel in self.wheels if wheel.name in _SURPLUS]


@dataclass(frozen=True)
class Plan:
    cuda: list[Layer]
    framework: list[Layer]
    user: list[Layer]


def plan_layers(spec: Spec, lock: Lock) -> Plan:
    cuda: dict[str, list[Wheel]] = {title: [] for title in _CUDA_LAYERS}
    framework, user = [], []
    for wheel in lock.wheels:
        part = cuda_wheels.part_of(wheel.name)
        if part in _TITLES:
            cuda[_TITLES[part]].append(wheel)
        elif wheel.name in lock.user_wheels and part is None:
            user.append(wheel)
        else:
            framework.append(wheel)
    urls = {index.name: index.url for index in spec.indexes}
    return Plan(
        _layers(cuda.items(), urls),
        _layers(_by_weight(framework, _HEAVY, "Python packages"), urls),
        _layers(_by_weight(user, _HEAVY_FOR_USER, "Your packages"), urls),
    )


def _by_weight(wheels: list[Wheel], heavy_from: int, title_of_rest: str) -> list[tuple[str, list[Wheel]]]:
    heaviest = sorted(wheels, key=lambda wheel: -wheel.size)[:_MOST_HEAVY_LAYERS]
    heavy = [wheel for wheel in heaviest if wheel.size >= heavy_from]
    return [*((wheel.name, [wheel]) for wheel in heavy), (title_of_rest, [w for w in wheels if w not in heavy])]


def _layers(groups: Iterable[tuple[str, list[Wheel]]], urls: dict[str, str]) -> list[Layer]:
    """One layer for each group and index: an installer that knows one index cannot be led to another."""
    return [
        Layer(
            f"{title}, from {index}" if index else title,
            tuple(wheel for wheel in wheels if wheel.index == index),
            urls[index] if index else None,
        )
        for title, wheels in groups
        for index in dict.fromkeys(wheel.index for wheel in wheels)
    ]
