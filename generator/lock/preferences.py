"""Which versions a new lock takes from the locks around it, so that their images share layers."""

from collections.abc import Sequence
from dataclasses import dataclass

from generator.components import frameworks
from generator.components.component import Choice
from generator.core.versions import matches
from generator.cuda import libraries
from generator.lock.model import CondaPackage, Lock, Wheel


@dataclass(frozen=True)
class Preferences:
    """A preference never decides a framework's version, and gives way to any requirement."""

    #: The entry's earlier lock and its other architectures, the closest first.
    own: Sequence[Lock] = ()
    neighbours: Sequence[Lock] = ()
    #: Locks that an upgrade leaves behind: only their CUDA wheels are still worth sharing.
    outdated: Sequence[Lock] = ()

    def wheels(self, choice: Choice) -> dict[str, str]:
        """The preferred version of each wheel. CUDA's count only from a lock with the same CUDA."""

        def precedence(lock: Lock) -> tuple[bool, bool]:
            return not frameworks()[lock.framework].pins_cuda, lock.arch != choice.arch

        versions: dict[str, str] = {}
        for locks in (self.own, self.neighbours, self.outdated):
            for lock in sorted((lock for lock in locks if lock.framework in frameworks()), key=precedence):
                for wheel in lock.wheels:
                    counts = lock.cuda == choice.cuda if libraries.of_wheel(wheel.name) else locks is not self.outdated
                    if counts:
                        versions.setdefault(wheel.name, wheel.version)
        return versions

    def conda(self, choice: Choice) -> tuple[CondaPackage, ...]:
        """The entry's own environment, or else the plainest one with this Python."""
        plainest = sorted(self.neighbours, key=lambda lock: len(lock.conda))
        fitting = (lock for lock in (*self.own, *plainest) if matches(lock.python, choice.python))
        return next((lock.conda for lock in fitting if lock.arch == choice.arch), ())

    def builder(self, arch: str) -> tuple[CondaPackage, ...]:
        return next((lock.builder for lock in self.own if lock.arch == arch), ())

    def installers(self, arch: str) -> tuple[Wheel, ...]:
        return next((lock.installers for lock in (*self.own, *self.neighbours) if lock.arch == arch), ())
