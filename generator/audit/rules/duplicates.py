"""Copies that compete: two versions of one CUDA library, or driver files, which belong to the host."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from generator.audit import copies
from generator.audit.rules import finding
from generator.audit.rules.subject import Subject
from generator.core import versions
from generator.core.findings import Finding
from generator.core.text import some
from generator.cuda import libraries


@dataclass(frozen=True)
class _Copy:
    path: str
    version: str
    soname: str
    fingerprint: tuple[int, int]
    #: On the search path of every process.
    shared: bool
    loaded: bool

    def __str__(self) -> str:
        return f"{self.version or 'no version'} in {posixpath.dirname(self.path)}{' (loaded)' if self.loaded else ''}"

    @property
    def exact(self) -> bool:
        return copies.is_exact(self.version)

    def differs(self, other: "_Copy") -> bool:
        if not versions.overlap(self.version, other.version):
            return True
        return not (self.exact and other.exact) and self.fingerprint != other.fingerprint


def judge(subject: Subject) -> Iterator[Finding]:
    harmless = []
    for family, found in _in_reach(subject).items():
        pairs = [(one, other) for one in found for other in found if one.differs(other)]
        if not pairs or family.startswith("cudnn_"):
            continue
        described = f"lib{family} {some(map(str, found))}"
        if any(_is_harmful(subject, family, *pair) for pair in pairs):
            yield finding("hidden_copy", copies=described)
        else:
            harmless.append(described)
    if harmless:
        yield finding("two_copies", copies="; ".join(harmless[:3]) + ("; and others" if harmless[3:] else ""))
    yield from _mixed_cudnn(subject)
    yield from _driver_files(subject)


def _in_reach(subject: Subject) -> dict[str, list[_Copy]]:
    image, loader = subject.image, subject.loader
    loaded = {path: library for each in subject.gpu_stacks for path, library in each.loaded.items()}
    private = [folder for library in loaded.values() for folder in (*library.rpath, *library.runpath)]
    private += [folder for process in subject.gpu_processes for folder in process.preload_folders]
    found: dict[str, dict[str, _Copy]] = {}
    for folder in loader.existing([*loader.shared_folders, *dict.fromkeys(private)]):
        for name in filter(libraries.family, image.tree.names(folder)):
            path = image.tree.resolve(f"{folder}/{name}") or ""
            elf, family = image.binaries.get(path), libraries.family(path)
            if elf and family and elf.arch == image.arch and "/stubs/" not in path:
                version, shared = copies.version_of(image, path), folder in loader.shared_folders
                copy = _Copy(path, version, elf.soname or name, elf.fingerprint, shared, path in loaded)
                found.setdefault(family, {}).setdefault(path, copy)
    return {family: list(by_path.values())[:20] for family, by_path in found.items()}


def _is_harmful(subject: Subject, family: str, winner: _Copy, loser: _Copy) -> bool:
    """Whether loading `winner` in place of `loser` breaks something.

    Libraries with different sonames never compete, and a newer library can stand in for an older one.
    cuDNN is the exception: its parts refuse each other's versions.
    """
    if winner.soname != loser.soname:
        return False
    if family == "cudnn" and winner.shared and loser.shared:
        return True
    has_framework = any(each.install for each in subject.gpu_stacks)
    hides_frameworks_own = has_framework and winner.loaded and winner.shared and not loser.loaded and not loser.shared
    newer = winner.exact and loser.exact and versions.numbers(winner.version) > versions.numbers(loser.version)
    return hides_frameworks_own and (family == "cudnn" or not newer)


def _mixed_cudnn(subject: Subject) -> Iterator[Finding]:
    for process in subject.gpu_processes:
        parts = [path for path in process.loaded if copies.is_cudnn(path) and path in subject.image.binaries]
        stated = {path: copies.version_of(subject.image, path) for path in parts}
        for one, other in combinations(parts, 2):
            if copies.major(one) == copies.major(other) and not versions.overlap(stated[one], stated[other]):
                yield finding("mixed_cudnn", one=f"{one} ({stated[one]})", other=f"{other} ({stated[other]})")
                return


def _driver_files(subject: Subject) -> Iterator[Finding]:
    """Finds copies of the driver's libraries, which hide the host's or block their mount."""
    tree = subject.image.tree
    found = defaultdict(list)
    for folder, name, _ in tree.walk():
        if not libraries.DRIVER.match(name) or not tree.is_file(path := f"{folder}/{name}"):
            continue
        real = tree.resolve(path) or path
        kind = re.search(r"[/-](stubs|compat)/", real)
        if folder in subject.loader.shared_folders or real in subject.loaded:
            found[f"driver_{kind[1]}" if kind else "driver_baked"].append(path)
        elif not copies.SET_ASIDE.search(real):
            found["driver_idle"].append(path)
    for case, paths in found.items():
        yield finding(case, paths=paths)
