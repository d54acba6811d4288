"""Where nvcc comes from: a wheel since CUDA 13, and conda-forge before."""

from generator.components.component import Choice, Component
from generator.core.platform import ARCHES
from generator.cuda.libraries import wheel


class Recipe(Component):
    def wheels(self, choice: Choice) -> list[str]:
        parts = ["cuda-runtime", "cuda-cccl", "curand", *(["cuda-nvcc"] if choice.major >= 13 else [])]
        return [wheel(part, choice.cuda) for part in parts]

    def conda(self, choice: Choice) -> list[str]:
        """CUDA 12's nvcc wheel holds only ptxas. These packages hold the rest, and no second libcudart."""
        if choice.major >= 13:
            return []
        target = ARCHES[choice.arch].conda_subdir
        return ["cuda-nvcc-tools", "cuda-nvvm-impl", f"cuda-nvcc-dev_{target}", f"cuda-cudart-static_{target}"]
