from collections.abc import Mapping

from generator.components.recipe import Choice, Recipe
from generator.components.shipped import shipped
from generator.core.versions import numbers
from generator.cuda import libraries as cuda_wheels
from generator.lock.model import Lock
from generator.matrix.spec import Spec

_FIRST_WITH_NVSHMEM = (0, 11)
#: Until then the targets were named after a minor release.
_FIRST_WITH_MAJOR_TARGETS = (0, 8)
_MINOR_TARGETS = {11: "cuda118", 12: "cuda120"}


class Exla(Recipe):
    """All that EXLA needs, and not EXLA itself: a project gets that from Hex, at the version in its own lock."""

    template = "exla.j2"

    def wheels(self, choice: Choice) -> list[str]:
        # cuda-nvcc has the ptxas and libdevice with which XLA compiles its kernels.
        parts = ("cudnn", "nccl", "cuda-cupti", "cuda-nvcc", *cuda_wheels.MATHS)
        wanted = [*cuda_wheels.core(choice.cuda), *(cuda_wheels.wheel(part, choice.cuda) for part in parts)]
        if _needs_nvshmem(choice.version):
            # XLA links nvshmem_transport_ibrc.so.3, whose number later releases raised.
            wanted.append(cuda_wheels.wheel("nvshmem", choice.cuda) + "==3.3.*")
            wanted.append(cuda_wheels.wheel("nccl", choice.cuda) + ">=2.27")
        return wanted

    def conda(self, choice: Choice) -> list[str]:
        # The package takes any Erlang, but Elixir 1.19 supports OTP 26 to 28.
        return ["elixir 1.19.*", "erlang >=26,<29", "gxx 13.*", "make"]

    def env(self, spec: Spec, lock: Lock) -> Mapping[str, str]:
        major = cuda_wheels.major(lock.cuda)
        by_major = numbers(lock.version or "") >= _FIRST_WITH_MAJOR_TARGETS
        return {
            "XLA_TARGET": f"cuda{major}" if by_major else _MINOR_TARGETS[major],
            "XLA_FLAGS": "--xla_gpu_cuda_data_dir=/usr/local/cuda",
            # XLA's GPU compiler overflows the default stack of a dirty I/O scheduler.
            "ELIXIR_ERL_OPTIONS": "+sssdio 128",
            "ERL_AFLAGS": "-config /opt/exla/gpu.config",
            "EXLA_READY_FOR": lock.version or "",
        }

    def files(self, spec: Spec, lock: Lock) -> Mapping[str, bytes]:
        return shipped("exla")

    def variables(self, spec: Spec, lock: Lock) -> Mapping[str, object]:
        return {"nvshmem": _needs_nvshmem(lock.version), "cudnn_major": numbers(lock.cudnn or "")[0]}


def _needs_nvshmem(version: str | None) -> bool:
    return numbers(version or "") >= _FIRST_WITH_NVSHMEM


RECIPE = Exla()
