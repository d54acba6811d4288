from generator.components.recipe import Choice, Recipe
from generator.core.versions import numbers
from generator.cuda import libraries as cuda_wheels
from generator.lock.model import Lock
from generator.matrix.spec import NO_CUDA


class OnnxRuntime(Recipe):
    def distribution(self, choice: Choice) -> str:
        return "onnxruntime-gpu" if choice.has_cuda else "onnxruntime"

    def wheels(self, choice: Choice) -> list[str]:
        wheels = [self.distribution(choice)]
        if choice.version and numbers(choice.version) < (1, 19):
            wheels.append("numpy<2")
        if choice.has_cuda:
            # Named one by one: only some releases have `cuda` and `cudnn` extras that resolve.
            parts = ("cublas", "cufft", "curand", "cudnn")
            wheels += [*cuda_wheels.core(choice.cuda), *(cuda_wheels.wheel(part, choice.cuda) for part in parts)]
        return wheels

    def rivals(self, cuda: str) -> list[str]:
        return ["onnxruntime-gpu" if cuda == NO_CUDA else "onnxruntime"]

    def held(self, lock: Lock) -> list[str]:
        return ["onnxruntime", "onnxruntime-gpu"]


RECIPE = OnnxRuntime()
