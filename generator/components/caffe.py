from collections.abc import Mapping

from generator import solver
from generator.components.recipe import Choice, Recipe
from generator.components.shipped import shipped
from generator.core.errors import InputError
from generator.cuda import libraries as cuda_wheels
from generator.lock.model import Lock
from generator.matrix.spec import Spec

_SOURCE = "caffe_1.0.0+git20180821.99bd997.orig.tar.gz"
_SOURCE_SHA256 = "e0eb3f06794f7402c77b7dec8e8480273ee1a1bb192e9122b621a69d4147ad0c"
# HDF5 2 brings a cloud SDK along.
_LIBRARIES = ("libboost", "libprotobuf", "glog", "gflags", "hdf5 1.* nompi*", "libopenblas", "lmdb", "leveldb")


class Caffe(Recipe):
    """Compiled in a discarded stage from Debian's source package, with files/caffe-port."""

    template = "caffe.j2"
    from_builder = ("libboost-python",)

    def wheels(self, choice: Choice) -> list[str]:
        cuda = [cuda_wheels.wheel(part, choice.cuda) for part in ("cublas", "cudnn", "curand")]
        return [*cuda_wheels.core(choice.cuda), *cuda, "numpy", "protobuf", "scikit-image", "scipy", "six"]

    def conda(self, choice: Choice) -> list[str]:
        # Not libboost-python, which would bring a second NumPy: its one file is copied from the builder.
        return list(_LIBRARIES)

    def builder(self, choice: Choice) -> list[str]:
        headers = ["libboost-devel", "libboost-python-devel", "openblas", "numpy"]
        return [f"python {choice.python}.* *cpython*", *_LIBRARIES, *headers, "cuda-nvcc", "gxx", "make", "pkg-config"]

    def rivals(self, cuda: str) -> list[str]:
        return ["caffe"]

    def held(self, lock: Lock) -> list[str]:
        return ["protobuf"]  # An older one refuses caffe_pb2.

    def files(self, spec: Spec, lock: Lock) -> Mapping[str, bytes]:
        return shipped("caffe-port")

    def variables(self, spec: Spec, lock: Lock) -> Mapping[str, object]:
        code = solver.gpu_code(solver.Query("caffe", lock.version, lock.cuda, arch=lock.arch, gpus=spec.gpus))
        if not code:
            raise InputError(f"{spec.origin}: CUDA {lock.cuda} cannot compile Caffe for these GPUs.", "Run `check`.")
        return {"source": _SOURCE, "source_sha256": _SOURCE_SHA256, "gpu_code": " ".join(code)}


RECIPE = Caffe()
