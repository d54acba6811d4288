from collections.abc import Mapping

from generator.components.recipe import Choice, Recipe
from generator.cuda import libraries as cuda_wheels
from generator.lock.model import Lock
from generator.matrix.spec import NO_CUDA, Spec


class Jax(Recipe):
    def distribution(self, choice: Choice) -> str:
        return "jax"

    def wheels(self, choice: Choice) -> list[str]:
        return [f"jax[cuda{cuda_wheels.major(choice.cuda)}]"] if choice.has_cuda else ["jax", "jaxlib"]

    def held(self, lock: Lock) -> list[str]:
        return [wheel.name for wheel in lock.wheels if wheel.name.startswith(("jaxlib", "jax-cuda"))] + ["jax"]

    def env(self, spec: Spec, lock: Lock) -> Mapping[str, str]:
        # The check calls cuptiGetVersion, which in CUPTI 13.2 crashes on a machine with no driver.
        # The lock already holds the versions that it would check.
        crashes = lock.cuda != NO_CUDA and cuda_wheels.major(lock.cuda) >= 13
        return {"JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1"} if crashes else {}


RECIPE = Jax()
