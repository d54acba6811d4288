"""What an image says about itself: its variables, its labels, and the limits that it sets for pip."""

from dataclasses import replace
from fnmatch import fnmatchcase

from generator.components.component import Locked
from generator.core import labels
from generator.core.platform import NO_CUDA
from generator.core.versions import numbers
from generator.cuda import libraries
from generator.cuda.releases import known_toolkits, minimum_driver
from generator.lock.project import Target

_SYSTEM_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
_CONSTRAINTS = "/etc/gpu-images/constraints.txt"


def environment(target: Target, image: Locked) -> dict[str, str]:
    """The variables. All are in ENV and none in the entrypoint, which Kubernetes and Slurm often replace."""
    variables = {
        "HOME": "/home/user",
        "USER": "user",
        "LANG": "C.UTF-8",
        # Under Apptainer or `--init`, tini is not process 1 and would say so. Its remedy, -s, is fatal under qemu.
        "TINI_VERBOSITY": "0",
        # pip installs here for any user, and a host's ~/.local cannot shadow the image's packages.
        "PYTHONUSERBASE": "/opt/user",
        "PIP_CONSTRAINT": _CONSTRAINTS,
        "UV_CONSTRAINT": _CONSTRAINTS,
    }
    if image.has_cuda:
        # Where GKE mounts the driver, without refreshing the linker's cache.
        variables["LD_LIBRARY_PATH"] = "/usr/local/nvidia/lib64:/usr/local/nvidia/lib"
        variables["NVIDIA_DRIVER_CAPABILITIES"] = "compute,utility"
    if any(wheel.name == "triton" for wheel in target.locked.wheels):  # Its own copies of CUPTI are left out.
        variables |= dict.fromkeys(
            ("TRITON_CUPTI_LIB_PATH", "TRITON_CUPTI_LIB_BLACKWELL_PATH"), "/usr/local/cuda/lib64"
        )
    if target.spec.ca_certificates:
        variables |= dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT"), _SYSTEM_BUNDLE)
    for component in target.spec.components:
        variables |= component.env(image)
    return variables


def image_labels(target: Target) -> dict[str, str]:
    lock, floor = target.locked, minimum_driver(target.locked.cuda)
    cuda = lock.cuda if lock.cuda != NO_CUDA else None
    parts = {target.name: lock.version, "CUDA": cuda, "cuDNN": lock.cudnn, "Python": lock.python}
    values = {
        "org.opencontainers.image.title": target.name,
        "org.opencontainers.image.version": target.tag,
        "org.opencontainers.image.description": ", ".join(f"{name} {v}" for name, v in parts.items() if v),
        labels.ID: target.id,
        labels.TAG: target.tag,
        labels.NAME: target.name,
        labels.FRAMEWORK: lock.framework,
        labels.VERSION: lock.version,
        labels.CUDA: lock.cuda,
        labels.CUDNN: lock.cudnn,
        labels.PYTHON: lock.python,
        labels.MIN_DRIVER: floor,
        labels.GPUS: ",".join(target.spec.gpus),
        labels.CPU: target.cpu,
        labels.MADE: "image",
    }
    return {name: value for name, value in values.items() if value}


def constraints(target: Target, image: Locked) -> list[str]:
    """The lines that keep pip from swapping the framework or CUDA."""
    lock, framework = target.locked, target.framework
    pinned = [framework.distribution(replace(image, cudnn=None)) or "", *framework.contents(image).pinned]
    pinned += ["numpy"] if framework.numpy_limit(lock.version) else []
    pins = {
        wheel.name: wheel.version
        for wheel in lock.wheels
        if libraries.of_wheel(wheel.name) or any(fnmatchcase(wheel.name, glob) for glob in pinned)
    }
    banned = framework.conflicts(replace(image, cudnn=None))
    if image.has_cuda:
        # Whatever brings a second CUDA stack needs one of these. There are no wheels before CUDA 11.
        releases = [toolkit.version for toolkit in known_toolkits() if numbers(toolkit.version) >= (11,)]
        stacks = {libraries.wheel(part, cuda) for part in ("cuda-runtime", "cublas", "cudnn") for cuda in releases}
        in_conda = any(package.name in ("cudatoolkit", "cuda-cudart") for package in lock.conda)
        banned += sorted(name for name in stacks if in_conda or libraries.is_foreign(name, lock.cuda))
    return [
        "# pip and uv may add packages, but not swap these. To allow it, unset PIP_CONSTRAINT and UV_CONSTRAINT.",
        *(f"{name}=={version}" for name, version in pins.items()),
        *(f"{name}<0" for name in banned if name not in pins),
    ]
