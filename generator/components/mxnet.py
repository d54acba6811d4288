from packaging.specifiers import SpecifierSet

from generator.components.recipe import Choice, Recipe
from generator.core.versions import numbers
from generator.cuda import libraries as cuda_wheels
from generator.lock.model import Lock

#: Each wheel, with the CUDA and the cuDNN that it was built for; newest first.
_BUILDS = {"mxnet-cu117": ("11.7", "8.5.0"), "mxnet-cu112": ("11.2", "8.1.0"), "mxnet-cu110": ("11.0", "8.0.5")}
#: NVIDIA's wheels are not tied to a toolkit before 11.8. These came with 11.7.
_MATHS_OF_11_7 = {"cublas": "11.10", "cufft": "10.7", "curand": "10.2", "cusolver": "11.4.0", "cusparse": "11.7.4"}


class MXNet(Recipe):
    """Its wheels link all of CUDA and declare none of it."""

    def distribution(self, choice: Choice) -> str:
        names = [name for name in _BUILDS if name != "mxnet-cu117" or numbers(choice.version or "") >= (1, 9, 1)]
        by_cudnn = (name for name in names if _BUILDS[name][1] in SpecifierSet(choice.cudnn or ""))
        by_cuda = (name for name in names if numbers(_BUILDS[name][0]) <= numbers(choice.cuda))
        return next(by_cudnn, None) or next(by_cuda, names[-1])

    def wheels(self, choice: Choice) -> list[str]:
        # Its metadata allows later ones, but they lack numpy.bool, which the import touches.
        wanted = [self.distribution(choice), "numpy<1.24"]
        if self._cuda_from_wheels(choice):
            pins = _MATHS_OF_11_7 if choice.cuda == "11.7" else {}
            wanted += cuda_wheels.core(choice.cuda)
            for part in ("cudnn", "nccl", "nvtx", *cuda_wheels.MATHS):
                wanted.append(cuda_wheels.wheel(part, choice.cuda) + (f"=={pins[part]}.*" if part in pins else ""))
        return wanted

    def conda(self, choice: Choice) -> list[str]:
        return [] if self._cuda_from_wheels(choice) else ["cudatoolkit", "cudnn", "nccl"]

    def _cuda_from_wheels(self, choice: Choice) -> bool:
        """cuDNN 8.5 exists only as a wheel, which brings a cuBLAS; 8.1 and older only on conda-forge, which brings
        a toolkit. Mixing the two sources would give two cuBLAS."""
        return self.distribution(choice) == "mxnet-cu117" and numbers(choice.cuda) >= (11, 7)

    def rivals(self, cuda: str) -> list[str]:
        return ["mxnet", "mxnet-native", "mxnet-mkl"]

    def held(self, lock: Lock) -> list[str]:
        return [*_BUILDS, "numpy"]

    def apt(self, lock: Lock) -> list[str]:
        return ["libgomp1", "libquadmath0"]


RECIPE = MXNet()
