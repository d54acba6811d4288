"""Chooses an image's Python packages: resolves them, reads the wheels, and steps back from those that cannot work."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from generator.components.component import Choice
from generator.core.versions import older
from generator.core.waivers import is_waived
from generator.project.lock import Waived, Wheel
from generator.resolve import cuda_stack, linked_wheels, torch_extras, wording
from generator.resolve.compatibility import ResolvedWheels
from generator.resolve.conflicts import (
    Incompatibility,
    NoReleaseFits,
    OlderFrameworkWanted,
    OverwritesFramework,
    Unresolvable,
)
from generator.resolve.hints import Hints, TryAgain
from generator.resolve.request import Request
from generator.resolve.session import Session
from generator.resolve.stand_ins import leave_out_duplicates
from generator.resolve.user_packages import resolve_user_packages
from generator.resolve.uv_output import Resolution
from generator.resolve.wheel_files import IndexFile
from generator.resolve.wheels import WheelResolver

#: How often a resolution may have incompatible wheels, and how many releases of one are read in a row.
_MOST_SETBACKS, _MOST_STEPS_BACK = 6, 24


@dataclass(frozen=True)
class ChosenPackages:
    wheels: tuple[Wheel, ...]
    #: The names of the packages that only the entry's own need, and the apt packages that these need.
    user_packages: tuple[str, ...]
    apt: tuple[str, ...]
    waived: tuple[Waived, ...]
    #: What was decided for the user, in sentences.
    notes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class PackageChooser:
    """The packages of one attempt. Its methods raise `Unresolvable` and `TryAgain`."""

    session: Session
    request: Request
    choice: Choice
    #: The first may take source releases, and the second takes wheels alone.
    resolver: WheelResolver
    plain: WheelResolver
    #: What the image's components require, and what the entry does.
    stack_requirements: Sequence[str]
    user_requirements: Sequence[str]
    constraints: Sequence[str]
    preferred: Mapping[str, str]
    #: The packages that an earlier lock of the entry has, whose pins stay.
    already_locked: Collection[str] = ()

    @property
    def _hints(self) -> Hints:
        return self.resolver.hints

    @property
    def _distribution(self) -> str:
        return self.request.framework_component.distribution(self.choice) or ""

    def resolve(self) -> Resolution:
        """Chooses versions by the packages' metadata."""
        if self._heard_first and self._hints.may_lower_framework:
            # Held to the newest framework, uv would go through all releases of the entry's packages, and take any old
            # one that sets no limit. So they are heard first.
            wanted = self._user_packages_alone().versions.get(self._distribution)
            if wanted and older(wanted, self.choice.version or "0"):
                raise Unresolvable(OlderFrameworkWanted(package=self._distribution, version=wanted))
        resolver = self.resolver.without(self._hints.replaced)
        requirements = [*self.stack_requirements, *self.user_requirements]
        preferred = {**self.preferred, **{name: each.version for name, each in self._hints.contemporaries.items()}}
        try:
            resolution = resolver.resolve(requirements, [*self.constraints, *self._hints.limits], preferred)
        except Unresolvable as error:
            if self._hints.setbacks:
                raise self._no_release_fits(self._hints.setbacks[-1]) from error
            if self.user_requirements:
                self._user_packages_alone()  # If they fail even so, that is the conflict to report.
            raise
        leave_out_duplicates(resolution, self.choice, self.request.packages, self._hints)
        if self._hints.held_for_torch is None and torch_extras.PACKAGE not in self.already_locked:
            self._hold_transformers(resolution, resolver, requirements)
        return resolution

    def _hold_transformers(self, resolution: Resolution, resolver: WheelResolver, requirements: Sequence[str]) -> None:
        """Ends the attempt if transformers is too new for PyTorch, and the other packages allow one that is not."""
        release = torch_extras.earlier_release_for_torch(resolution.versions, self.plain)
        if not release:
            return
        limits = (*self._hints.limits, f"{torch_extras.PACKAGE}<={release}")
        try:
            resolver.resolve(requirements, [*self.constraints, *limits], resolution.versions)
        except Unresolvable:
            return  # A pin holds it. If the entry lists it, `test` tells whether it refuses this PyTorch.
        hints = replace(self._hints, limits=limits, held_for_torch=resolution.versions[torch_extras.PACKAGE])
        raise TryAgain(hints, f"this PyTorch calls for {limits[-1]}")

    @property
    def _heard_first(self) -> list[str]:
        """The entry's packages. With `as_of` also the framework, whose newest release then is that of the day."""
        by_day = [self._distribution] if self.request.as_of and self._distribution else []
        return [*self.user_requirements, *by_day]

    def _user_packages_alone(self) -> Resolution:
        is_python_open = not self.request.python
        return resolve_user_packages(self.resolver, self._heard_first, self.preferred, is_python_open=is_python_open)

    def user_packages(self, resolution: Resolution) -> set[str]:
        """Names the packages that are there for the entry's sake, and not for the image's own stack."""
        return resolution.versions.keys() - resolution.needed_by(_names(self.stack_requirements))

    def check(self, resolution: Resolution) -> ChosenPackages:
        """Holds what was resolved to what the packages' names and binaries say."""
        requested = [self._distribution, *_names(self.user_requirements)]
        cuda_stack.refuse_second_stack(resolution, self.choice, [x for x in requested if x in resolution.versions])
        for name in self.request.framework_component.conflicts(self.choice):
            if name in resolution.versions:
                raise Unresolvable(OverwritesFramework(package=name, brought_by=resolution.parents.get(name, ())))

        files = {file.wheel.name: file for file in self.resolver.files(resolution.versions)}
        resolved = ResolvedWheels(
            self.choice,
            files,
            resolution.parents,
            self.request.indexes,
            self.session.wheel_contents,
            gpus=self.request.query.machine.gpus,
            has_unread_packages=bool(self.request.conda or resolution.versions.keys() - files.keys()),
        )
        users = self.user_packages(resolution)
        counted, waived = self._incompatible(resolved, [file for name, file in files.items() if name in users])
        if counted:
            self._step_back(counted, resolved)
        self._prefer_contemporaries(resolved, users)

        users = self._with_extras_of_the_stack(resolution, users)
        apt = self._system_packages(resolved, users)
        notes = [
            *self._hints.replaced.values(),
            *self._steps_taken(resolution),
            *self._contemporaries_taken(resolution),
            *self._held_for_torch(resolution),
            *self._held_back(resolution),
        ]
        return ChosenPackages(
            wheels=tuple(file.wheel for file in files.values()),
            user_packages=tuple(sorted(users)),
            apt=tuple(sorted(apt)),
            waived=tuple(dict.fromkeys(Waived(each.code, each.package) for each in waived)),
            notes=(*notes, *_apt_notes(apt)),
        )

    def _incompatible(
        self, resolved: ResolvedWheels, files: Sequence[IndexFile]
    ) -> tuple[list[Incompatibility], list[Incompatibility]]:
        """Gives each wheel's first incompatibility that the entry does not waive, and those that it waives."""
        first: dict[str, Incompatibility] = {}
        waived = []
        for judge in (resolved.incompatible_by_tables, resolved.incompatible_by_contents):
            for found in judge(files):
                if is_waived(found.code, found.package, self.request.waive):
                    waived.append(found)
                else:
                    first.setdefault(found.package, found)
            if first:
                break
        return list(first.values()), waived

    def _step_back(self, found: Sequence[Incompatibility], resolved: ResolvedWheels) -> None:
        """Ends the attempt: with constraints that keep these releases out, or else with a conflict."""
        hints = self._hints
        known = self._first_setbacks()
        # A package that is incompatible for the first time goes back by one release: if a pin forbids that, uv says so
        # at once. One that is incompatible again goes back past all its releases that are too new.
        oldest = [self._oldest_too_new(each, resolved) if each.package in known else each for each in found]
        hopeless = [each for each in oldest if not self._way_out(each)]
        if hopeless or len(hints.setbacks) + 1 == _MOST_SETBACKS:
            raise self._no_release_fits([known.get(each.package, each) for each in hopeless or found])
        limits = tuple(map(self._way_out, oldest))
        hints = replace(hints, limits=(*hints.limits, *limits), setbacks=(*hints.setbacks, tuple(found)))
        raise TryAgain(hints, f"incompatible wheels call for {', '.join(limits)}")

    def _prefer_contemporaries(self, resolved: ResolvedWheels, users: set[str]) -> None:
        """Ends the attempt if an older wheel links a library that is later than itself. Each library is tried once."""
        known = self._hints.contemporaries
        found = linked_wheels.contemporaries(resolved, users, self.plain)
        if new := {name: each for name, each in found.items() if name not in (*known, *self.already_locked)}:
            hints = replace(self._hints, contemporaries={**known, **new})
            raise TryAgain(hints, f"older wheels were compiled against earlier releases of {', '.join(new)}")

    def _way_out(self, found: Incompatibility) -> str:
        """Gives a constraint under which the package may fit; empty if there is none."""
        if found.works_with:
            return found.works_with
        if found.is_too_new:
            return _before(found.package, found.version)
        # uv took this release only because an earlier lock has it, so there may be a later one.
        is_preferred = self.preferred.get(found.package) == found.version
        return f"{found.package}>{found.version.partition('+')[0]}" if is_preferred else ""

    def _oldest_too_new(self, found: Incompatibility, resolved: ResolvedWheels) -> Incompatibility:
        """Goes back through a package's releases while they are too new. Resolving for each is far slower."""
        for _ in range(_MOST_STEPS_BACK):
            earlier = self.plain.newest([_before(found.package, found.version)]) if found.is_too_new else ()
            counted, _ = self._incompatible(resolved, [self.plain.file_of(release) for release in earlier])
            if not counted or counted[0].works_with:
                break
            found = counted[0]
        return found

    def _first_setbacks(self) -> dict[str, Incompatibility]:
        """For each package that was stepped back from, gives the release that uv chose first."""
        first: dict[str, Incompatibility] = {}
        for setback in self._hints.setbacks:
            first = {each.package: each for each in setback} | first
        return first

    def _no_release_fits(self, found: Sequence[Incompatibility]) -> Unresolvable:
        first = tuple(self._first_setbacks().get(each.package, each) for each in found)
        # Another choice must mend every one of them, so the narrowest blame rules out the most choices.
        axes = min((each.axes for each in first), key=len)
        return Unresolvable(NoReleaseFits(incompatibilities=first, axes=axes))

    def _with_extras_of_the_stack(self, resolution: Resolution, users: set[str]) -> set[str]:
        """An extra that the entry asks of one of the framework's packages looks like the framework's own need."""
        unexplained = resolution.versions.keys() - users - self.preferred.keys() - set(_names(self.stack_requirements))
        if not (self.user_requirements and unexplained):
            return users
        stack = self.plain.resolve(
            self.stack_requirements, [*self.constraints, *self._hints.limits], resolution.versions
        )
        return resolution.versions.keys() - stack.versions.keys()

    def _system_packages(self, resolved: ResolvedWheels, users: set[str]) -> dict[str, list[str]]:
        apt = resolved.system_packages([file for name, file in resolved.files.items() if name in users])
        if any("g++" in each.contents(self.choice).apt for each in self.request.components):
            apt.pop("libgomp1", None)  # It comes with the compiler.
        return apt

    def _steps_taken(self, resolution: Resolution) -> Iterable[str]:
        for name, found in self._first_setbacks().items():
            (moved,) = _names([found.works_with or name])
            if moved in resolution.versions:
                reason = wording.incompatibility(replace(found, brought_by=()))
                yield f"Chose {moved} {resolution.versions[moved]}: {reason}"

    def _contemporaries_taken(self, resolution: Resolution) -> Iterable[str]:
        for name, each in self._hints.contemporaries.items():
            if resolution.versions.get(name) == each.version:
                yield f"Chose {name} {each.version}, the release of the day of {each.linked_by}, which links it."

    def _held_for_torch(self, resolution: Resolution) -> Iterable[str]:
        name, versions = torch_extras.PACKAGE, resolution.versions
        if self._hints.held_for_torch and name in versions:
            yield f"Chose {name} {versions[name]}: {self._hints.held_for_torch} does not support this PyTorch."

    def _held_back(self, resolution: Resolution) -> Iterable[str]:
        """Tells of each package that was asked for by name alone, and did not get its newest release."""
        versions = resolution.versions
        bare = set(_names(line for line in self.request.packages if not Requirement(line).specifier))
        explained = {*self._first_setbacks(), *self._hints.contemporaries, *_names(self.stack_requirements)}
        explained |= set(_names(self.request.constraints))
        explained |= {torch_extras.PACKAGE} if self._hints.held_for_torch else set()
        chosen_freely = [x for x in (bare & versions.keys()) - explained if versions[x] != self.preferred.get(x)]
        for newest in self.resolver.newest(sorted(chosen_freely)):
            chosen = versions[newest.name]
            if older(chosen, newest.version):
                yield f"Chose {newest.name} {chosen}: {newest.version} does not go with the other packages."


def _names(requirements: Iterable[str]) -> list[str]:
    return [canonicalize_name(Requirement(line).name) for line in requirements]


def _before(package: str, version: str) -> str:
    return f"{package}<{version.partition('+')[0]}"


def _apt_notes(needed_by: Mapping[str, Sequence[str]]) -> Iterable[str]:
    for wheel in dict.fromkeys(wheel for wheels in needed_by.values() for wheel in wheels):
        packages = ", ".join(package for package, wheels in needed_by.items() if wheel in wheels)
        yield f"Added the apt packages {packages}, which {wheel} needs."
