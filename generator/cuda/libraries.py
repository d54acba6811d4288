"""How NVIDIA names its wheels."""

import re

from generator.core.versions import numbers

#: Their versions are the toolkit's own. The maths libraries count by themselves.
TOOLKIT_VERSIONED = ("cuda-runtime", "cuda-nvrtc", "cuda-cupti", "cuda-nvcc", "cuda-crt", "nvvm")
MATHS = ("cublas", "cufft", "curand", "cusolver", "cusparse")
#: Released apart from the toolkit, so they keep their `-cuNN` suffix after CUDA 12.
_SEPARATE = ("cudnn", "nccl", "nvshmem", "cusparselt")
_OTHERS = ("cuda-cccl", "nvjitlink", "nvtx", "cufile")
_NAME = re.compile(r"nvidia-(.+?)(?:-cu(\d\d))?")
_FIRST_WITHOUT_SUFFIX = 13


def major(cuda: str) -> int:
    return numbers(cuda)[0]


def wheel(part: str, cuda: str) -> str:
    suffixed = major(cuda) < _FIRST_WITHOUT_SUFFIX or part in _SEPARATE
    return f"nvidia-{part}-cu{major(cuda)}" if suffixed else f"nvidia-{part}"


def core(cuda: str) -> list[str]:
    """What every CUDA image starts with."""
    parts = ["cuda-runtime", "cuda-nvrtc", *(["nvjitlink"] if major(cuda) >= 12 else [])]
    return [wheel(part, cuda) for part in parts]


def part_of(name: str) -> str | None:
    """`cublas` for `nvidia-cublas-cu12`; None for a wheel that is no part of CUDA."""
    match = _NAME.fullmatch(name)
    return match[1] if match and match[1] in (*TOOLKIT_VERSIONED, *MATHS, *_SEPARATE, *_OTHERS) else None


def is_foreign(name: str, cuda: str) -> bool:
    """Whether a wheel is part of another major CUDA release than `cuda`."""
    part = part_of(name)
    return part is not None and name != wheel(part, cuda)
