"""Chooses wheels that work together: resolves, reads the result, and resolves again without what cannot work."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from generator.components import frameworks
from generator.components.component import Choice
from generator.core.findings import has_error
from generator.core.parallel import parallel_map
from generator.core.text import some
from generator.lock import misfits
from generator.lock.inspection import Inside, inspect
from generator.lock.misfits import Misfit
from generator.lock.model import Unsatisfiable, Wheel
from generator.lock.wheels import IndexFile, Resolution, WheelResolver
from generator.matrix.spec import Spec

_MOST_ROUNDS, _MOST_CULPRITS = 24, 12
_OMIT = "Leave it out, or install what needs it with --no-deps: see the FROM recipe in docs/your-own-image.md."


@dataclass(frozen=True)
class Chosen:
    versions: Mapping[str, str]
    wheels: tuple[Wheel, ...]
    #: The names of those that only the entry's own packages need, and the apt packages that these need.
    user_wheels: tuple[str, ...] = ()
    apt: tuple[str, ...] = ()
    #: What was decided for the user, in sentences.
    notes: tuple[str, ...] = ()


@dataclass
class Chooser:
    """The wheels of one image. Each round may add to `limits`, and to what `resolver` leaves out."""

    spec: Spec
    choice: Choice
    resolver: WheelResolver
    #: Takes wheels alone, where `resolver` may take source releases too.
    plain: WheelResolver
    #: What the image's components require, and what the entry does.
    ours: Sequence[str]
    theirs: Sequence[str]
    limits: list[str]
    preferred: Mapping[str, str]
    notes: list[str] = field(default_factory=list)

    def choose(self) -> Chosen:
        """Raises Unsatisfiable."""
        resolution = self._first_resolution()
        first: dict[str, Misfit] = {}
        refusals: dict[str, str] = {}
        for _ in range(_MOST_ROUNDS):
            resolution = self._with_stand_ins(resolution)
            self._refuse_by_name(resolution)
            files, users = self._files(resolution.versions)
            found, insides = self._judge(files, users, resolution.versions)
            if not found:
                return self._chosen(resolution.versions, files, users, insides, first)
            for misfit in found:
                first.setdefault(misfit.file.wheel.name, misfit)
                refusals.setdefault(misfit.file.wheel.name, _brought_by(misfit.file.wheel.name, resolution))
            if not all(misfit.too_new or misfit.code == misfits.NUMPY_ABI for misfit in found):
                break
            self.limits += map(_limit, found)
            try:
                resolution = self._resolve()
            except Unsatisfiable:
                break
        left = [first[misfit.file.wheel.name] for misfit in found]
        findings = tuple(misfit.finding(refusals[misfit.file.wheel.name]) for misfit in left)
        # Blaming what made the search stop lets the next try skip the most.
        worst = min(left, key=lambda misfit: (misfit.too_new, misfit.code == misfits.NUMPY_ABI, misfit.blamed))
        raise Unsatisfiable(" ".join(finding.message for finding in findings), *worst.blamed, findings=findings)

    def _resolve(self) -> Resolution:
        return self.resolver.resolution([*self.ours, *self.theirs], self.limits, self.preferred)

    def _first_resolution(self) -> Resolution:
        """Where the entry's packages fail by themselves, no other framework or CUDA is worth a try."""
        try:
            return self._resolve()
        except Unsatisfiable as error:
            culprits = list(self._culprits()) if self.theirs else []
            if not culprits:
                raise
            blamed = ["python"] if all(each.blamed for each in culprits) else []
            if not blamed and not self.spec.python:
                # Another Python may mend the rest, once these are gone.
                culprits = [each for each in culprits if "python" not in each.blamed]
            messages = [each.message for each in culprits]
            message = "".join(f"\n  {line}" for line in messages) if len(messages) > 1 else messages[0]
            remedy = " ".join(dict.fromkeys(filter(None, (each.remedy for each in culprits))))
            remedy = remedy or "Loosen one of them, or replace it under `overrides`."
            raise Unsatisfiable(message, *blamed, remedy=remedy) from error

    def _culprits(self) -> Iterator[Unsatisfiable]:
        """Yields each fault of the entry's packages alone. uv stops at the first, so that one is left out in turn."""
        resolver = self.resolver
        for _ in range(_MOST_CULPRITS):
            try:
                resolver.versions(self.theirs, (), self.preferred)
            except Unsatisfiable as error:
                if error.culprit in resolver.excluded:
                    return
                yield error
                if error.culprit:
                    resolver = replace(resolver, excluded=(*resolver.excluded, error.culprit))
                    continue
            return

    def _with_stand_ins(self, resolution: Resolution) -> Resolution:
        """Leaves out a framework's CPU build where its GPU build, which has the same files, is there."""
        for framework in frameworks().values():
            distribution = framework.distribution(self.choice)
            for name in framework.contents(self.choice).stands_in_for:
                if name in resolution.versions and distribution in resolution.versions:
                    self.notes.append(f"{distribution} stands in for {name}{_brought_by(name, resolution)}.")
                    self.resolver = replace(self.resolver, excluded=(*self.resolver.excluded, name))
                    resolution = self._resolve()
        return resolution

    def _refuse_by_name(self, resolution: Resolution) -> None:
        """Refuses the parts of another CUDA, and a package that overwrites the framework."""
        if foreign := list(misfits.foreign_cuda(resolution.versions, self.choice)):
            outer = [name for name in foreign if not set(resolution.parents.get(name, ())) & set(foreign)]
            names = some((name + _brought_by(name, resolution) for name in outer or foreign), 4)
            text = f"The packages bring a CUDA stack that `cuda: {self.choice.cuda}` does not ask for: {names}."
            remedy = "Pin the package that needs it to a release for this CUDA, or change `cuda`."
            raise Unsatisfiable(text, "version", "major", remedy=remedy)
        for name in self.spec.components[0].conflicts(self.choice):
            if name in resolution.versions:
                text = f"{name}{_brought_by(name, resolution)} would overwrite the image's {self.spec.framework}."
                raise Unsatisfiable(text, remedy=_OMIT)

    def _files(self, versions: Mapping[str, str]) -> tuple[list[IndexFile], set[str]]:
        """Gives every package's file, and the names of those that the image would not have without the user's."""
        without = self.plain.versions(self.ours, self.limits, versions) if self.theirs else versions
        return self.resolver.files(versions), versions.keys() - without.keys()

    def _judge(
        self, files: list[IndexFile], users: set[str], versions: Mapping[str, str]
    ) -> tuple[list[Misfit], dict[str, Inside]]:
        """Reads the user's wheels, and gives the first fault of each that the entry does not waive."""
        read = cache(partial(inspect, indexes=self.spec.indexes))
        own = [file for file in files if file.wheel.name in users]
        if found := self._unwaived(misfits.by_tables(file, self.choice) for file in own):
            return found, {}
        torch = next((file for file in files if file.wheel.name == "torch"), None)
        readable = [file for file in own if misfits.is_extension(file)]
        insides = dict(zip(readable, parallel_map(read, readable), strict=True))
        for file, inside in insides.items():
            faults = self._unwaived([misfits.by_cuda(file, inside, self.choice)])
            faults = faults or self._unwaived([misfits.by_symbols(file, inside, torch, read)] if torch else [])
            found += faults or self._unwaived([misfits.by_numpy(file, inside, versions)])
        return found, {file.wheel.name: inside for file, inside in insides.items()}

    def _unwaived(self, found: Iterable[Misfit | None]) -> list[Misfit]:
        return [misfit for misfit in found if misfit and has_error([misfit.finding()])]

    def _chosen(
        self,
        versions: Mapping[str, str],
        files: list[IndexFile],
        users: set[str],
        insides: Mapping[str, Inside],
        passed_over: Mapping[str, Misfit],
    ) -> Chosen:
        for name, misfit in passed_over.items():
            moved = "numpy" if misfit.code == misfits.NUMPY_ABI else name
            if moved in versions:
                self.notes.append(f"Chose {moved} {versions[moved]}: {misfit.finding().message}")
        apt = misfits.system_packages(insides)
        for name in dict.fromkeys(name for names in apt.values() for name in names):
            packages = ", ".join(package for package, names in apt.items() if name in names)
            self.notes.append(f"Added the apt packages {packages}, which {name} needs.")
        wheels = tuple(file.wheel for file in files)
        return Chosen(versions, wheels, tuple(sorted(users)), tuple(sorted(apt)), tuple(self.notes))


def _limit(misfit: Misfit) -> str:
    wheel = misfit.file.wheel
    return "numpy<2" if misfit.code == misfits.NUMPY_ABI else f"{wheel.name}<{wheel.version.partition('+')[0]}"


def _brought_by(name: str, resolution: Resolution) -> str:
    parents = resolution.parents.get(name)
    return f" (brought by {some(parents, 3)})" if parents else ""
