"""The frameworks that we know: where their files are, and what they need at run time."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from packaging.specifiers import SpecifierSet

from generator.audit import libraries
from generator.audit.pythons import Environment
from generator.audit.reading.image import Image
from generator.core import labels, versions


@dataclass(frozen=True)
class Framework:
    name: str
    #: The folder that Python imports, and patterns for the distributions that own it, the GPU build's first.
    package: str = ""
    distributions: tuple[str, ...] = ()
    #: Globs under site-packages for the binaries that it cannot do without. Its other binaries are plug-ins.
    binaries: tuple[str, ...] = ()
    other_packages: tuple[str, ...] = ()
    #: The file under site-packages that states its CUDA version.
    build_info: str = ""
    #: CUDA libraries that it opens by name at run time: those that it needs, and those that it uses if present.
    opens: tuple[str, ...] = ()
    may_open: tuple[str, ...] = ()
    #: Whether it loads pip's CUDA libraries where the loader would not find them.
    preloads: Literal["always", "maybe", "never"] = "never"
    #: XLA needs ptxas and libdevice.
    uses_xla: Literal["always", "maybe", "never"] = "never"
    #: The first release that NumPy 2 can run.
    numpy_2_since: str = "0"


_XLA_LIBRARIES = ("cudart", "cublas", "cudnn", "cufft", "cusolver", "cusparse")
PYTHON_FRAMEWORKS = (
    Framework(
        "pytorch",
        "torch",
        ("torch",),
        binaries=(
            "torch/lib/libtorch_global_deps.so",
            "torch/_C*.so",
            "torch/lib/libtorch_cpu.so",
            "torch/lib/libtorch_cuda.so",
            "torch/lib/libtorch_cuda_c*.so",
        ),
        build_info="torch/version.py",
        may_open=("cudart", "cublas"),
        preloads="always",
        numpy_2_since="2.3",
    ),
    Framework(
        "tensorflow",
        "tensorflow",
        ("tensorflow(_gpu)?|tf_nightly", "tensorflow_(cpu|aarch64|cpu_aws)"),
        binaries=("tensorflow/libtensorflow_[fc]*.so*", "tensorflow/python/_pywrap_tensorflow_internal.so"),
        build_info="tensorflow/python/platform/build_info.py",
        opens=_XLA_LIBRARIES,
        preloads="maybe",
        uses_xla="maybe",
        numpy_2_since="2.18",
    ),
    Framework(
        "jax",
        "jaxlib",
        (r"jax_cuda\d+_plugin", "jaxlib"),
        binaries=("jax_plugins/xla_cuda*/*.so", "jax_cuda*_plugin/_[vsl]*.so", "jaxlib/xla_extension.so"),
        opens=_XLA_LIBRARIES,
        preloads="always",
        uses_xla="always",
        numpy_2_since="0.4.26",
    ),
    Framework("mxnet", "mxnet", (r"mxnet_cu\d+\w*", r"mxnet(_mkl|_native)?"), binaries=("mxnet/libmxnet.so",)),
    Framework(
        "onnxruntime",
        "onnxruntime",
        ("onnxruntime_gpu", "onnxruntime"),
        binaries=(
            "onnxruntime/capi/onnxruntime_pybind11_state*.so",
            "onnxruntime/capi/libonnxruntime_providers_cuda.so",
        ),
        build_info="onnxruntime/capi/build_and_package_info.py",
        opens=("cudnn",),
        may_open=("cudart", "cublas"),
        preloads="maybe",
        numpy_2_since="1.19",
    ),
    Framework(
        "cupy",
        "cupy",
        (r"cupy(_cuda\d+x?)?",),
        binaries=("cupy/_core/core.*.so", "cupy/cuda/thrust.*.so", "cupy/cuda/cub.*.so"),
        other_packages=("cupy_backends", "cupyx"),
        opens=("nvrtc",),
        may_open=("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse"),
        preloads="always",
        numpy_2_since="13.2",
    ),
)
CAFFE = Framework("caffe", "caffe")
EXLA = Framework("exla", opens=("cudart", "cublas", "cudnn", "nccl"), may_open=_XLA_LIBRARIES, uses_xla="always")

_BUILT_FOR = r"""\b{}(?:_version)?(?:: [\w\[\]| ]+)?["']?\s*[=,:]\s*["'](\d{{1,4}}(?:\.\d{{1,4}})*)"""
#: `mxnet_cu112` is CUDA 11.2; `cupy_cuda12x` and `jax_cuda12_plugin` are CUDA 12.
_CUDA_IN_NAME = re.compile(r"[_+]cu(?:da)?(1\d|9)(\d?)")
_CAFFE_LIBRARY = re.compile(r"libcaffe(?:-nv)?\.so(?:\.(\d[\d.]{0,20}))?|_caffe(?:\.[\w-]+)?\.so")


@dataclass(frozen=True)
class Install:
    """A framework as one image has it."""

    framework: Framework
    version: str | None
    environment: Environment
    #: Real paths.
    binaries: tuple[str, ...]
    for_gpu: bool
    #: What it was built for, as far as it says.
    cuda: str | None = None
    cudnn: SpecifierSet | None = None
    #: Where its own files are, each with a final slash.
    folders: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.framework.name} {self.version or ''}".strip()


def installs(image: Image, environments: list[Environment]) -> list[Install]:
    """The framework that the image is about comes first."""
    found: dict[str, Install] = {}
    for install in (*_in_python(image, environments), *_caffe(image, environments), *_exla(image, environments[0])):
        found.setdefault(install.framework.name, install)
    labelled = image.labels.get(labels.FRAMEWORK)
    return sorted(found.values(), key=lambda install: (install.framework.name != labelled, not install.for_gpu))


def _in_python(image: Image, environments: list[Environment]) -> Iterator[Install]:
    for environment in environments:
        for framework in PYTHON_FRAMEWORKS:
            for site in environment.sites:
                if image.tree.names(f"{site}/{framework.package}") and (
                    install := _at(image, framework, environment, site)
                ):
                    yield install


def _at(image: Image, framework: Framework, environment: Environment, site: str) -> Install | None:
    package = next(filter(None, map(environment.package, framework.distributions)), None)
    paths = [path for pattern in framework.binaries for path in image.tree.glob(site, pattern)]
    binaries = tuple(dict.fromkeys(filter(None, map(image.tree.resolve, paths))))
    info = image.tree.text(f"{site}/{framework.build_info}")
    if not (package or binaries or info):
        return None
    in_name = _CUDA_IN_NAME.search(f"{package.name} {package.version}") if package else None
    cuda = _stated("cuda", info) or (in_name and ".".join(filter(None, in_name.groups())))
    for_gpu = bool(cuda) or any(_uses_cuda(image, path) for path in binaries)
    # The CPU wheel of ONNX Runtime overwrites the GPU wheel's files, apart from its CUDA provider.
    if re.search(r"""package_name = ["']onnxruntime["']|is_cuda_build["'][,:] False""", info):
        for_gpu = False
    cudnn = package.requires(r"nvidia[-_]cudnn[\w-]*") if package else None
    if not cudnn and (stated := _stated("cudnn", info)):
        cudnn = SpecifierSet(f">={stated},=={versions.numbers(stated)[0]}.*")
    version = package.version.partition("+")[0] if package else _stated("__version__", info)
    folders = tuple(f"{image.tree.resolve(site)}/{name}/" for name in (framework.package, *framework.other_packages))
    return Install(framework, version, environment, binaries, for_gpu, cuda and versions.series(cuda), cudnn, folders)


def _stated(name: str, info: str) -> str | None:
    found = re.search(_BUILT_FOR.format(name), info, re.ASCII)
    return found[1] if found else None


def _uses_cuda(image: Image, path: str) -> bool:
    elf = image.binaries.get(path)
    if "cuda" in posixpath.basename(path):
        return True
    return elf is not None and bool(elf.gpu_code or any(map(libraries.family, elf.needed)))


def _caffe(image: Image, environments: list[Environment]) -> Iterator[Install]:
    """Caffe has no wheel, and lies wherever it was compiled."""
    names = {path: _CAFFE_LIBRARY.fullmatch(posixpath.basename(path)) for path in image.binaries}
    found = {path: name[1] for path, name in names.items() if name and not libraries.SET_ASIDE.search(path)}
    if found:
        version = next(filter(None, found.values()), None)
        # pycaffe comes first: its RPATH is often the only way to libcaffe.
        binaries = tuple(sorted(found, key=posixpath.basename))
        holders = (each for each in environments if any(image.tree.names(f"{site}/caffe") for site in each.sites))
        for_gpu = any(_uses_cuda(image, path) for path in binaries)
        yield Install(CAFFE, version, next(holders, environments[0]), binaries, for_gpu)


def _exla(image: Image, environment: Environment) -> Iterator[Install]:
    """EXLA itself is usually fetched later, so an image that is ready for it counts too."""
    target = image.env.get("XLA_TARGET", "")
    binaries = tuple(path for path in image.binaries if path.endswith("/libxla_extension.so"))[:1]
    if binaries or (target and image.which("elixir")):
        cuda = re.fullmatch(r"cuda(1\d)\d?", target)
        for_gpu = target.startswith("cuda") or any(_uses_cuda(image, path) for path in binaries)
        version = image.labels.get(labels.VERSION) if image.labels.get(labels.FRAMEWORK) == EXLA.name else None
        yield Install(EXLA, version, environment, binaries, for_gpu, cuda[1] if cuda else None)
