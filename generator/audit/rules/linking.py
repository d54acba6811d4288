"""Libraries that the loader would not find, or could not use."""

import posixpath
from collections.abc import Iterator

from generator.audit import copies, stack
from generator.audit.loader import Process
from generator.audit.rules.subject import Subject
from generator.audit.stack import Stack
from generator.core import versions
from generator.core.findings import Finding, Severity
from generator.core.text import some
from generator.cuda import libraries

_MISSING = "cuda-library-missing"


def judge(subject: Subject) -> Iterator[Finding]:
    if damage := subject.loader.cache_damage:
        yield Finding(
            "damaged-file", "warning", f"/etc/ld.so.cache is useless: {damage}.", "Run ldconfig in the build."
        )
    for each in subject.stacks:
        missing = {name: needer for process in each.processes for name, needer in process.missing.items()}
        yield from _cudnn_parts(missing)
        for name, needer in missing.items():
            if libraries.family(name) and not name.startswith("libcudnn_"):
                yield _cuda_library(subject, name, needer)
        yield from _other_libraries(
            subject, each, {n: needer for n, needer in missing.items() if not libraries.family(n)}
        )
        yield from _preloaded(each)
    main = next((each for each in subject.gpu_stacks if each.install), None)
    if main:
        yield from _plug_ins(subject, main.processes[0])
    yield from _opencv(subject)


def _elsewhere(subject: Subject, name: str) -> str | None:
    """A folder that holds the library, though the loader does not look there."""
    folders = subject.image.library_folders.get(name, ())
    return next((folder for folder in folders if not copies.SET_ASIDE.search(f"{folder}/")), None)


def _cuda_library(subject: Subject, name: str, needer: str) -> Finding:
    family = libraries.family(name) or ""
    code = "cudnn-missing" if family == "cudnn" else _MISSING
    message = f"{needer} needs {name}, which the loader would not find."
    folder = _elsewhere(subject, name)
    others = subject.versions_of(family)
    if folder and folder in subject.loader.configured:
        message += f" It is in {folder}, which ld.so.conf lists, but ld.so.cache does not have it."
        return Finding(code, "error", message, "Run ldconfig after installing it.")
    if folder:
        message += f" It is in {folder}, which is on no search path."
        return Finding(code, "error", message, "Add that folder to /etc/ld.so.conf.d and run ldconfig.")
    wanted = libraries.named_version(name).partition(".")[0]
    if others and not any(versions.overlap(other, wanted) for other in others):
        message = f"{needer} needs {name}, but the image has version {some(others)}."
        return Finding("cudnn-mismatch" if family == "cudnn" else code, "error", message, f"Install version {wanted}.")
    return Finding(code, "error", message, "Install it, or restore the file or symlink that a later layer removed.")


def _cudnn_parts(missing: dict[str, str]) -> Iterator[Finding]:
    if parts := [name for name in missing if name.startswith("libcudnn_")]:
        message = f"cuDNN is incomplete: {missing[parts[0]]} needs {some(parts, 7)}, which the loader would not find."
        yield Finding(
            "cudnn-missing", "error", message, "Install all of libcudnn*.so*, in one folder on the search path."
        )


def _other_libraries(subject: Subject, each: Stack, missing: dict[str, str]) -> Iterator[Finding]:
    if not missing:
        return
    image = subject.image
    message = some(f"{needer} needs {name}" for name, needer in missing.items()) + ", which the loader would not find."
    if "libc.so.6" in missing and image.tree.glob("/lib", "ld-musl-*"):
        message = f"{missing['libc.so.6']} is built for glibc, but the image has musl."
        yield Finding("glibc-too-old", "error", message, "Use a base with glibc, such as Debian or Ubuntu.")
    elif not _elsewhere(subject, "libc.so.6"):
        yield Finding("library-missing", "warning", f"{message} With no C library, the image can only carry files.")
    else:
        # A program that loads a library of its own accord may have loaded what that one needs first.
        certain = each.install or not all(_elsewhere(subject, name) for name in missing)
        yield Finding("library-missing", "error" if certain else "warning", message, "Install the package that has it.")


def _preloaded(each: Stack) -> Iterator[Finding]:
    if each.install and each.install.framework.binaries.preloads == "always":
        return
    # NVIDIA's own wheels leave it to whoever uses them.
    used = [process for process in each.processes if each.install or not all(map(_is_stock, process.loaded))]
    if names := [name for process in used for name in process.preloaded]:
        message = f"Only pip's nvidia folders, which the loader does not search, have {some(names)}: "
        message += f"{each} finds them only if the program loads them first."
        code = "cudnn-missing" if all(map(copies.is_cudnn, names)) else _MISSING
        yield Finding(code, "warning", message, "Add site-packages/nvidia/*/lib to /etc/ld.so.conf.d and run ldconfig.")


def _is_stock(path: str) -> bool:
    return "/nvidia/" in path or "-packages/" not in path


def _plug_ins(subject: Subject, process: Process) -> Iterator[Finding]:
    """Beside a known framework, whatever else uses CUDA is optional."""
    own = tuple(folder for install in subject.installs for folder in install.folders)
    loaded = {path for each in subject.stacks for path in each.loaded}
    lacking: dict[Severity, list[str]] = {"warning": [], "info": []}
    for path in stack.cuda_users(subject.image):
        if path not in loaded and not libraries.family(path):
            plug_in = process.fork()
            plug_in.open(path)
            if names := [name for name in plug_in.missing if libraries.family(name) and name not in process.missing]:
                lacking["info" if path.startswith(own) else "warning"].append(
                    f"{posixpath.basename(path)} ({names[0]})"
                )
    if lacking["warning"]:
        message = f"The framework does not need these, but they lack a CUDA library: {some(lacking['warning'])}."
        yield Finding(_MISSING, "warning", message, "If you use them, install builds for the image's CUDA.")
    if lacking["info"]:
        yield Finding("plug-in-unusable", "info", f"These optional plug-ins lack a library: {some(lacking['info'])}.")


def _opencv(subject: Subject) -> Iterator[Finding]:
    for environment in subject.environments:
        for path in (path for site in environment.sites for path in subject.image.tree.glob(site, "cv2/cv2*.so")):
            process = Process(subject.loader)
            process.open(path, stack.start_python(process, environment))
            if process.missing:
                message = f"`import cv2` fails: it needs {some(process.missing)}."
                yield Finding("library-missing", "warning", message, "Install opencv-python-headless instead.")
