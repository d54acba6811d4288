import re
from collections.abc import Mapping

from generator import solver
from generator.components.recipe import Choice, Recipe
from generator.core.versions import numbers
from generator.lock.model import Lock
from generator.matrix.spec import NO_CUDA, Spec


class PyTorch(Recipe):
    needs_compiler = True  # torch.compile, and Triton's launchers

    def distribution(self, choice: Choice) -> str:
        return "torch"

    def wheels(self, choice: Choice) -> list[str]:
        built_for_numpy_1 = choice.version and numbers(choice.version) < (2, 3)
        # The compiler's loader imports setuptools without always declaring it.
        return ["torch", "numpy<2" if built_for_numpy_1 else "numpy", "setuptools"]

    def bundled_cuda(self, choice: Choice, version: str) -> str | None:
        if variant := re.search(r"\+cu(\d+)(\d)$", version):
            return f"{variant[1]}.{variant[2]}"
        # Until 1.13 the x86-64 wheels held CUDA themselves.
        return choice.cuda if numbers(version) < (1, 13) and choice.spec.arch == "amd64" else None

    def held(self, lock: Lock) -> list[str]:
        return ["torch", "triton", *(["numpy"] if numbers(lock.version or "") < (2, 3) else [])]

    def env(self, spec: Spec, lock: Lock) -> Mapping[str, str]:
        if not spec.devel or lock.cuda == NO_CUDA:
            return {}
        # With no GPU in sight, extensions otherwise build for the CPU alone, or fail to guess an architecture.
        if spec.gpus:
            targets = {solver.parse_gpu(gpu).capability for gpu in spec.gpus}
        else:
            code = solver.gpu_code(solver.Query("pytorch", lock.version, lock.cuda, arch=lock.arch)) or ("sm_80",)
            targets = {divmod(int(re.sub(r"\D", "", entry)), 10) for entry in code}
        architectures = ";".join(f"{major}.{minor}" for major, minor in sorted(targets))
        return {"FORCE_CUDA": "1", "TORCH_CUDA_ARCH_LIST": architectures}


RECIPE = PyTorch()
