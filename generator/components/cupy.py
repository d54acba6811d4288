from collections.abc import Mapping

from generator.components.recipe import Choice, Recipe
from generator.cuda import libraries as cuda_wheels
from generator.lock.model import Lock
from generator.matrix.spec import Spec


def _distribution(cuda: str) -> str:
    return f"cupy-cuda{cuda_wheels.major(cuda)}x"


class CuPy(Recipe):
    def distribution(self, choice: Choice) -> str:
        return _distribution(choice.cuda)

    def wheels(self, choice: Choice) -> list[str]:
        # Not the `ctk` extra: it pins a whole toolkit, and resolves to an old CuPy beside another image's pins.
        maths = [cuda_wheels.wheel(part, choice.cuda) for part in cuda_wheels.MATHS]
        return [_distribution(choice.cuda), *cuda_wheels.core(choice.cuda), *maths]

    def rivals(self, cuda: str) -> list[str]:
        return [name for name in ("cupy", *map(_distribution, ("11", "12", "13"))) if name != _distribution(cuda)]

    def held(self, lock: Lock) -> list[str]:
        return [_distribution(lock.cuda)]

    def env(self, spec: Spec, lock: Lock) -> Mapping[str, str]:
        return {"CUDA_PATH": "/usr/local/cuda"}  # Its kernels are compiled at run time, against these headers.


RECIPE = CuPy()
