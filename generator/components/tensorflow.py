from generator.components.recipe import Choice, Recipe
from generator.core.versions import numbers
from generator.cuda import libraries as cuda_wheels
from generator.lock.model import Lock
from generator.matrix.spec import NO_CUDA


class TensorFlow(Recipe):
    """It often misses pip's libraries, ptxas and libdevice. Here it finds them under /usr/local/cuda."""

    def distribution(self, choice: Choice) -> str:
        return "tensorflow"

    def wheels(self, choice: Choice) -> list[str]:
        release = numbers(choice.version or "")
        numpy = ["numpy<2"] if release and release < (2, 18) else []
        if not choice.has_cuda:
            return ["tensorflow", *numpy]
        if release and release < (2, 16):  # No `and-cuda` extra, or one that needs TensorRT from another index.
            parts = ("cudnn", "cuda-cupti", "cuda-nvcc", "nccl", *cuda_wheels.MATHS)
            libraries = [cuda_wheels.wheel(part, choice.cuda) for part in parts]
            return ["tensorflow", *numpy, *cuda_wheels.core(choice.cuda), *libraries]
        return ["tensorflow[and-cuda]", *numpy]

    def rivals(self, cuda: str) -> list[str]:
        return [] if cuda == NO_CUDA else ["tensorflow-cpu"]

    def held(self, lock: Lock) -> list[str]:
        return ["tensorflow"]


RECIPE = TensorFlow()
