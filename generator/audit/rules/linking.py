"""Libraries that the loader would not find, or could not use."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator

from generator.audit import copies, stack
from generator.audit.loader import Process
from generator.audit.rules import finding
from generator.audit.rules.subject import Subject
from generator.audit.stack import Stack
from generator.core import versions
from generator.core.findings import Finding
from generator.core.text import some
from generator.cuda import libraries


def judge(subject: Subject) -> Iterator[Finding]:
    if subject.loader.cache_damage:
        yield finding("useless_cache", damage=subject.loader.cache_damage)
    for each in subject.stacks:
        missing = {name: needer for process in each.processes for name, needer in process.missing.items()}
        if parts := [name for name in missing if name.startswith("libcudnn_")]:
            yield finding("incomplete_cudnn", needer=missing[parts[0]], parts=some(parts, 7))
        for name, needer in missing.items():
            if libraries.family(name) and name not in parts:
                yield _cuda_library(subject, name, needer)
        if others := {name: needer for name, needer in missing.items() if not libraries.family(name)}:
            yield _other_libraries(subject, each, others)
        yield from _preloaded(each)
    if main := next((each for each in subject.gpu_stacks if each.install), None):
        yield from _plug_ins(subject, main.processes[0])
    yield from _opencv(subject)


def _elsewhere(subject: Subject, name: str) -> str | None:
    """Returns a folder that holds the library, though the loader does not look there."""
    folders = subject.image.library_folders.get(name, ())
    return next((folder for folder in folders if not copies.SET_ASIDE.search(f"{folder}/")), None)


def _cuda_library(subject: Subject, name: str, needer: str) -> Finding:
    family = libraries.family(name) or ""
    code = "cudnn-missing" if family == "cudnn" else None
    if folder := _elsewhere(subject, name):
        case = "not_cached" if folder in subject.loader.configured else "not_searched"
        return finding(case, code=code, needer=needer, name=name, folder=folder)
    wanted, others = libraries.named_version(name).partition(".")[0], subject.versions_of(family)
    if others and not any(versions.overlap(other, wanted) for other in others):
        code = "cudnn-mismatch" if family == "cudnn" else None
        return finding("other_major", code=code, needer=needer, name=name, others=others, wanted=wanted)
    return finding("not_installed", code=code, needer=needer, name=name)


def _other_libraries(subject: Subject, each: Stack, missing: dict[str, str]) -> Finding:
    needs = [f"{needer} needs {name}" for name, needer in missing.items()]
    if "libc.so.6" in missing and subject.image.tree.glob("/lib", "ld-musl-*"):
        return finding("musl", needer=missing["libc.so.6"])
    if not _elsewhere(subject, "libc.so.6"):
        return finding("no_libc", needs=needs)
    # A program that loads a library of its own accord may have loaded what that one needs first.
    certain = each.install or not all(_elsewhere(subject, name) for name in missing)
    return finding("other_library", "error" if certain else "warning", needs=needs)


def _preloaded(each: Stack) -> Iterator[Finding]:
    if each.install and each.install.framework.binaries.preloads == "always":
        return
    # NVIDIA's own wheels leave it to whoever uses them.
    used = [process for process in each.processes if each.install or not all(map(_is_stock, process.loaded))]
    if names := [name for process in used for name in process.preloaded]:
        code = "cudnn-missing" if all(map(copies.is_cudnn, names)) else None
        yield finding("only_preloaded", code=code, names=names, stack=each)


def _is_stock(path: str) -> bool:
    return "/nvidia/" in path or "-packages/" not in path


def _plug_ins(subject: Subject, process: Process) -> Iterator[Finding]:
    """Judges whatever else uses CUDA beside a known framework, which is optional."""
    own = tuple(folder for install in subject.installs for folder in install.folders)
    lacking = defaultdict(list)
    for path in stack.cuda_users(subject.image):
        if path not in subject.loaded and not libraries.family(path):
            plug_in = process.fork()
            plug_in.open(path)
            if names := [name for name in plug_in.missing if libraries.family(name) and name not in process.missing]:
                case = "own_plug_in" if path.startswith(own) else "other_package"
                lacking[case].append(f"{posixpath.basename(path)} ({names[0]})")
    for case, binaries in lacking.items():
        yield finding(case, binaries=binaries)


def _opencv(subject: Subject) -> Iterator[Finding]:
    for environment in subject.environments:
        for path in (path for site in environment.sites for path in subject.image.tree.glob(site, "cv2/cv2*.so")):
            process = Process(subject.loader)
            process.open(path, stack.start_python(process, environment))
            if process.missing:
                yield finding("opencv", names=list(process.missing))
