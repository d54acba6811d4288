from generator.components.recipe import Choice, Recipe
from generator.cuda import libraries as cuda_wheels


class Cuda(Recipe):
    """CUDA's libraries and cuDNN, with no framework."""

    def wheels(self, choice: Choice) -> list[str]:
        parts = ("cudnn", "nccl", *cuda_wheels.MATHS)
        return [*cuda_wheels.core(choice.cuda), *(cuda_wheels.wheel(part, choice.cuda) for part in parts)]


RECIPE = Cuda()
