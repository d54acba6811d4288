"""What `devel: true` adds to any framework: nvcc and the headers."""

from generator.components.recipe import Choice
from generator.cuda import libraries as cuda_wheels
from generator.matrix.spec import CONDA_SUBDIRS


def wheels(choice: Choice) -> list[str]:
    if not choice.spec.devel:
        return []
    parts = ["cuda-runtime", "cuda-cccl", "curand", *(["cuda-nvcc"] if cuda_wheels.major(choice.cuda) >= 13 else [])]
    return [cuda_wheels.wheel(part, choice.cuda) for part in parts]


def conda(choice: Choice) -> list[str]:
    """CUDA 12's nvcc wheel holds only ptxas. These packages hold the rest, and no second libcudart."""
    if not choice.spec.devel or cuda_wheels.major(choice.cuda) >= 13:
        return []
    target = CONDA_SUBDIRS[choice.spec.arch]
    return ["cuda-nvcc-tools", "cuda-nvvm-impl", f"cuda-nvcc-dev_{target}", f"cuda-cudart-static_{target}"]
