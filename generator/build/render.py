"""A locked image to the files of its folder. Nothing here writes or reaches the network."""

import json
import re
import shlex
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import jinja2

from generator import components, solver
from generator.build import bases, user_files
from generator.build.layers import plan_layers
from generator.components import recipe_for
from generator.core import labels
from generator.cuda import libraries as cuda_wheels
from generator.lock.model import CondaPackage, Lock
from generator.lock.project import Image
from generator.matrix.spec import NO_CUDA, Spec

#: Each file's content, by its path in the image's folder.
Files = dict[str, bytes]

_RECIPES = Path(components.__file__).parent
_SYSTEM_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
_CONSTRAINTS = "/etc/gpu-images/constraints.txt"


def render(image: Image, home: Path) -> Files:
    """`home` is the matrix file's folder."""
    spec, lock = image.spec, image.lock
    assert lock is not None
    recipe = recipe_for(spec.framework)
    scripts = ["entrypoint", *(["link-cuda"] if lock.cuda != NO_CUDA else []), *(["start-ssh"] if spec.ssh else [])]
    system_packages = [
        *(["g++"] if recipe.needs_compiler or spec.devel else []),
        *(["make", "ninja-build"] if spec.devel else []),
        *(["openssh-server"] if spec.ssh else []),
        *recipe.apt(lock),
    ]
    files = {
        "installers.txt": _lines(f"{w.name}=={w.version} --hash=sha256:{w.sha256}" for w in lock.installers),
        "conda.txt": _conda_list(lock.conda),
        **({"builder.txt": _conda_list(lock.builder)} if lock.builder else {}),
        "constraints.txt": _constraints(lock),
        **{name: _script(name) for name in ("image-layer", "install-conda", *scripts)},
        **recipe.files(spec, lock),
        **user_files.certificates(spec, home),
    }
    template = _templates().get_template(recipe.template)
    dockerfile = template.render(
        image=image,
        spec=spec,
        lock=lock,
        labels=labels,
        base=bases.pinned(lock.base),
        plan=plan_layers(spec, lock),
        scripts=scripts,
        system_packages=system_packages,
        environment=_environment(spec, lock).items(),
        image_labels=_labels(image, lock).items(),
        **_context_variables(image, files, home),
        **recipe.variables(spec, lock),
    )
    return {"Dockerfile": dockerfile.encode(), **files}


def folder_in_context(image: Image) -> str:
    """What precedes a rendered file's name. The context is the image's folder, or with `copy` the matrix file's."""
    return f"{user_files.GENERATED}/{image.id}/" if image.spec.copy else ""


def is_executable(content: bytes) -> bool:
    return content.startswith(b"#!")


def _context_variables(image: Image, files: Files, home: Path) -> dict[str, object]:
    """Where the templates find things. `rendered` words the source of a COPY that takes some of `files`."""
    if not image.spec.copy:
        return {"copies": [], "rendered": lambda *names: " ".join(names)}
    theirs, folder = user_files.UserFiles(home), folder_in_context(image)
    # The classic builder has no way around .dockerignore. If that hides our files, the Dockerfile carries them.
    hidden = any(theirs.is_ignored(folder + name) for name in files)
    carried = [
        (name, content.decode().splitlines(), "755" if is_executable(content) else "644")
        for name, content in files.items()
        if hidden
    ]
    return {
        "copies": theirs.sources(image.spec),
        "rendered": lambda *names: " ".join(["--from=rendered", *(f"/rendered/{name}" for name in names)]),
        "folder": folder,
        "carried": carried,
        "generated": user_files.GENERATED,
        "never_copied": user_files.NEVER_COPIED,
    }


def _environment(spec: Spec, lock: Lock) -> dict[str, str]:
    """All in ENV, none in the entrypoint: Kubernetes and Slurm often replace that."""
    environment = {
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
    if lock.cuda != NO_CUDA:
        # Where GKE mounts the driver, without refreshing the linker's cache.
        environment["LD_LIBRARY_PATH"] = "/usr/local/nvidia/lib64:/usr/local/nvidia/lib"
        environment["NVIDIA_DRIVER_CAPABILITIES"] = "compute,utility"
    if any(wheel.name == "triton" for wheel in lock.wheels):  # Its own copies of CUPTI are left out.
        names = ("TRITON_CUPTI_LIB_PATH", "TRITON_CUPTI_LIB_BLACKWELL_PATH")
        environment |= dict.fromkeys(names, "/usr/local/cuda/lib64")
    if spec.devel:
        environment["CUDA_HOME"] = "/usr/local/cuda"
        # conda-forge's nvcc, which CUDA 12 uses, is first on PATH and does not know the wheels' headers.
        environment["NVCC_APPEND_FLAGS"] = "-I/usr/local/cuda/include -L/usr/local/cuda/lib64"
    if spec.ca_certificates:
        environment |= dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT"), _SYSTEM_BUNDLE)
    return environment | dict(recipe_for(spec.framework).env(spec, lock))


def _labels(image: Image, lock: Lock) -> dict[str, str]:
    has_cuda = lock.cuda != NO_CUDA
    parts = {image.name: lock.version, "CUDA": has_cuda and lock.cuda, "cuDNN": lock.cudnn, "Python": lock.python}
    values = {
        "org.opencontainers.image.title": image.name,
        "org.opencontainers.image.version": image.tag,
        "org.opencontainers.image.description": ", ".join(f"{name} {v}" for name, v in parts.items() if v),
        labels.ID: image.id,
        labels.TAG: image.tag,
        labels.NAME: image.name,
        labels.FRAMEWORK: lock.framework,
        labels.VERSION: lock.version,
        labels.CUDA: lock.cuda,
        labels.CUDNN: lock.cudnn,
        labels.PYTHON: lock.python,
        labels.MIN_DRIVER: solver.minimum_driver(lock.cuda) if has_cuda else None,
        labels.GPUS: ",".join(image.spec.gpus),
        labels.CPU: image.cpu,
        labels.MADE: "image",
    }
    return {name: value for name, value in values.items() if value}


def _constraints(lock: Lock) -> bytes:
    recipe = recipe_for(lock.framework)
    held = recipe.held(lock)
    pins = {w.name: w.version for w in lock.wheels if w.name in held or cuda_wheels.part_of(w.name)}
    banned = list(recipe.rivals(lock.cuda))
    if lock.cuda != NO_CUDA:
        # Whatever brings a second CUDA stack needs one of these.
        stacks = {cuda_wheels.wheel(part, cuda) for part in ("cuda-runtime", "cublas") for cuda in ("11", "12", "13")}
        stacks |= {cuda_wheels.wheel("cudnn", cuda) for cuda in ("11", "12", "13")}
        in_conda = any(package.name in ("cudatoolkit", "cuda-cudart") for package in lock.conda)
        banned += sorted(name for name in stacks if in_conda or cuda_wheels.is_foreign(name, lock.cuda))
    return _lines(
        [
            "# pip and uv may add packages, but not swap these. To allow it, unset PIP_CONSTRAINT and UV_CONSTRAINT.",
            *(f"{name}=={version}" for name, version in pins.items()),
            *(f"{name}<0" for name in banned if name not in pins),
        ]
    )


def _conda_list(packages: Iterable[CondaPackage]) -> bytes:
    return _lines(f"{package.file} {package.sha256}" for package in packages)


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


@cache
def _script(name: str) -> bytes:
    return (_RECIPES / "files" / name).read_bytes()


def _assignments(pairs: Iterable[tuple[str, str]]) -> str:
    """For ENV and LABEL. Inside double quotes a Dockerfile gives meaning to three characters."""
    return " \\\n    ".join(name + '="' + re.sub(r'([\\"$])', r"\\\1", value) + '"' for name, value in pairs)


def _copy_word(path: str) -> str:
    """For COPY, which expands quotes and variables even in its JSON form."""
    return json.dumps(re.sub(r"""([\\"'$])""", r"\\\1", path), ensure_ascii=False)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_RECIPES / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters |= {
        "shell": shlex.quote,
        "shell_words": shlex.join,
        "assignments": _assignments,
        "copy_source": lambda path: _copy_word(re.sub(r"[*?[]", r"[\g<0>]", path)),
        "copy_target": _copy_word,
    }
    return environment
