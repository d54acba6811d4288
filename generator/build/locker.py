"""`lock`: gives each selected image a lock, and leaves every other lock as it is."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from urllib.parse import quote

from generator.build import bases, folders
from generator.core import progress
from generator.core.errors import FactoryError, MachineError
from generator.core.files import write_atomically
from generator.core.findings import Finding, has_error
from generator.lock.model import LOCK_FILE, Base, Lock, input_checksum, stack_checksum
from generator.lock.preferences import Preferences
from generator.lock.project import Project, Target, refuse_shared_ids
from generator.lock.resolve import resolve
from generator.lock.search import lock_entry
from generator.matrix.spec import Spec
from generator.solver.query import Query
from generator.solver.verdict import check


@dataclass
class Locked:
    #: The selected images that have a lock now.
    images: list[Target] = field(default_factory=list)
    #: The ids whose lock was written.
    changed: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    #: One entry's failure does not stop the others.
    errors: list[FactoryError] = field(default_factory=list)


def lock_images(project: Project, selected: Sequence[Target], *, upgrade: bool = False, system: bool = False) -> Locked:
    return _Locker(project, upgrade, system).run(selected)


def _entry(spec: Spec) -> str:
    """Equal for the architectures of one entry."""
    return input_checksum(replace(spec, arch=""))


class _Locker:
    def __init__(self, project: Project, upgrade: bool, system: bool) -> None:
        self.project, self.upgrade, self.system = project, upgrade, system
        self.images = {image.spec: image for image in project.images}
        self.orphans = folders.orphaned_locks(project)
        self.fresh: list[Lock] = []
        self.unselected: list[Lock] = []
        self.current_base = cache(bases.current)
        self.result = Locked()

    def run(self, selected: Sequence[Target]) -> Locked:
        chosen = {_entry(image.spec) for image in selected}
        entries: dict[str, list[Spec]] = {}
        for spec in sorted(self.images, key=lambda spec: not spec.components[0].pins_cuda):
            if _entry(spec) in chosen:
                entries.setdefault(_entry(spec), []).append(spec)
        self.unselected = [x.lock for x in self.images.values() if x.lock and _entry(x.spec) not in chosen]
        usable = {spec for specs in entries.values() if self._lock_entry(specs) for spec in specs}
        self.result.images = [self.images[image.spec] for image in selected if image.spec in usable]
        return self.result

    def _lock_entry(self, specs: list[Spec]) -> bool:
        """An entry's architectures are locked together, even when only one is selected."""
        findings = [
            replace(finding, message=f"{self.images[spec].id}: {finding.message}")
            for spec in specs
            for finding in check(Query.of(spec))
        ]
        self.result.findings += findings
        if has_error(findings):
            return False
        existing = {spec: lock for spec in specs if (lock := self.images[spec].lock)}
        kept = {} if self.upgrade else existing
        try:
            missing = [spec for spec in specs if spec not in kept]
            locks = kept | (self._resolve(missing, list(kept.values())) if missing else {})
            if self.system:
                locks = {spec: replace(lock, base=self._base(spec)) for spec, lock in locks.items()}
            self._store({spec: lock for spec, lock in locks.items() if lock != existing.get(spec)})
        except FactoryError as error:
            self.result.errors.append(error)
            return False
        return True

    def _resolve(self, specs: list[Spec], siblings: list[Lock]) -> dict[Spec, Lock]:
        if self.upgrade:
            preferences = Preferences(neighbours=self.fresh, outdated=self.unselected)
        else:
            others = [image.lock for image in self.images.values() if image.lock]
            # The folder's name tells the entry's own earlier lock from that of a namesake with the same axes.
            alike = [pair for pair in self.orphans.items() if pair[1].stack == stack_checksum(specs[0])]
            alike.sort(key=lambda pair: all(pair[0] != Target(spec, pair[1]).id for spec in specs))
            earlier = [lock for _, lock in alike]
            preferences = Preferences((*siblings, *earlier), others)
        base = self._base(specs[0], *(*preferences.own, *preferences.neighbours))
        matrix = quote(self.project.matrix.path.name, safe="")
        with progress.step(f"Locking {Target(specs[0]).tag} for {' and '.join(spec.arch for spec in specs)}"):
            locks = lock_entry(
                specs,
                preferences,
                lambda spec, choice, preferred: resolve(spec, choice, preferred, base, matrix),
                sibling=next(iter(siblings), None),
            )
        self.fresh += locks
        return dict(zip(specs, locks, strict=True))

    def _base(self, spec: Spec, *around: Lock) -> Base:
        """A neighbour's, where one has the same image: a different day or digest would share no layer with it."""
        image = spec.base or bases.DEFAULT_BASE
        shared = (lock.base for lock in around if image in (lock.base.image, lock.base.pinned))
        base = next(shared, None) or self.current_base(image)
        earlier = self.images[spec].lock
        if earlier and earlier.base.digest and not base.digest:
            raise MachineError(f"The registry of {image} does not answer, and its pinned digest would be lost.")
        return base

    def _store(self, locks: dict[Spec, Lock]) -> None:
        images = self.images | {spec: Target(spec, lock) for spec, lock in locks.items()}
        refuse_shared_ids([image for image in images.values() if image.lock])
        for spec in locks:
            folders.refuse_foreign(self.project, images[spec])
        for spec, lock in locks.items():
            write_atomically(self.project.folder(images[spec]) / LOCK_FILE, lock.dumps())
            if self.images[spec].lock and self.images[spec].id != images[spec].id:
                folders.remove(self.project.folder(self.images[spec]))
            self.result.changed.append(images[spec].id)
        self.images = images
