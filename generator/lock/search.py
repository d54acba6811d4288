"""Finds the newest combination that resolves for every architecture of an entry."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from generator import solver
from generator.components import recipe_for
from generator.components.recipe import Choice
from generator.core import progress
from generator.core.errors import InputError
from generator.core.versions import matches, numbers, series
from generator.lock.model import Lock
from generator.lock.preferences import Preferences
from generator.lock.unsatisfiable import Unsatisfiable
from generator.matrix.spec import NO_CUDA, Spec

_MOST_TRIES = 24

Resolve = Callable[[Choice, Preferences], Lock]


def lock_entry(specs: Sequence[Spec], preferences: Preferences, resolve: Resolve, *, held: Lock | None) -> list[Lock]:
    """One lock for each of `specs`, which differ only in their architecture.

    `held` is a lock of the same entry for another architecture, whose versions these must have."""
    choices = _choices(specs)
    if held:
        choices = [choice for choice in choices if _covers(choice, held)][:1]
        if not choices:
            raise InputError(
                f"{specs[0].origin}: {specs[0].arch} has no build of the versions that {held.arch} is locked to.",
                "Run `lock --upgrade` on this entry to choose versions for both, or give each its own entry.",
            )
    elif preferences.own:
        choices[:0] = [_like(preferences.own[0], choice) for choice in choices if _covers(choice, preferences.own[0])]
    failures: list[tuple[Choice, Unsatisfiable]] = []
    for choice in choices:
        if len(failures) < _MOST_TRIES and not any(_fails_alike(choice, *failure) for failure in failures):
            try:
                locks = _resolve_all(choice, specs, preferences, resolve, held)
            except Unsatisfiable as error:
                failures.append((choice, error))
                continue
            if failures:
                progress.say(f"Passed over {_describe(failures[0][0])}: {failures[0][1].message}")
            return locks
    choice, first = failures[0]
    raise InputError(
        f"{specs[0].origin}: {_describe(choice)} cannot be locked. {first.message}",
        first.remedy or _what_fits(specs[0]),
    )


def _resolve_all(
    choice: Choice, specs: Sequence[Spec], preferences: Preferences, resolve: Resolve, held: Lock | None
) -> list[Lock]:
    locks = {}
    # arm64 leads, because its packages are released later: what it has, amd64 has too.
    for spec in sorted(specs, key=lambda spec: spec.arch != "arm64"):
        attempt = replace(_like(held, choice) if held else choice, spec=spec)
        try:
            locks[spec] = resolve(attempt, preferences)
        except Unsatisfiable as error:
            if not held or error.blame != "interpreter":
                raise
            # conda-forge lacks that patch release here, and a tag states only the series.
            locks[spec] = resolve(replace(attempt, python=choice.python), preferences)
        held = held or locks[spec]
        preferences = replace(preferences, own=(*preferences.own, locks[spec]))
    return [locks[spec] for spec in specs]


def _choices(specs: Sequence[Spec]) -> list[Choice]:
    """What the tables allow for all of `specs`, newest first."""
    first, *others = ([choice for fit in _fits(spec) for choice in _choices_in(fit, spec)] for spec in specs)
    keys = [{(choice.version, choice.cuda, choice.python) for choice in other} for other in others]
    common = [choice for choice in first if all((choice.version, choice.cuda, choice.python) in key for key in keys)]
    if not common:
        spec = specs[0]
        vendor_only = any(not fit.default_index for fit in solver.fits(solver.Query.of(spec)))
        where = "is served only by its vendor's own index: name that under `indexes`" if vendor_only else "has no build"
        reasons = "".join(f" {finding.message}" for x in specs for finding in solver.check(solver.Query.of(x)))
        arches = " and ".join(spec.arch for spec in specs)
        raise InputError(f"{spec.origin}: this {spec.framework} for {arches} {where}.{reasons}", _what_fits(spec))
    return common


def _fits(spec: Spec) -> list[solver.Fit]:
    recipe = recipe_for(spec.framework)
    indexed = {name.lower() for index in spec.indexes for name in index.packages}

    def is_served(fit: solver.Fit) -> bool:
        sample = Choice(spec, fit.version, fit.cuda[0], fit.cudnn, fit.pythons[0])
        return fit.default_index or recipe.distribution(sample) in indexed

    return [fit for fit in solver.fits(solver.Query.of(spec)) if fit.cuda and fit.pythons and is_served(fit)]


def _choices_in(fit: solver.Fit, spec: Spec) -> list[Choice]:
    version = _narrower(spec.version, fit.version)
    releases = [cuda for cuda in fit.cuda if not spec.devel or numbers(cuda) >= (12,)]
    return [
        Choice(spec, version, cuda, fit.cudnn, _narrower(spec.python, python) or python)
        for cuda in releases
        for python in fit.pythons
    ]


def _narrower(asked: str | None, known: str | None) -> str | None:
    return asked if asked and (known is None or len(numbers(asked)) >= len(numbers(known))) else known


def _covers(choice: Choice, lock: Lock) -> bool:
    version = (lock.version or "").partition("+")[0]
    same_version = lock.version == choice.version or matches(version, choice.version)
    return same_version and lock.cuda == choice.cuda and matches(lock.python, choice.python)


def _like(lock: Lock, choice: Choice) -> Choice:
    cudnn = choice.cudnn and lock.cudnn and f"{choice.cudnn},=={series(lock.cudnn)}.*"
    return replace(choice, version=lock.version, python=lock.python, cudnn=cudnn or choice.cudnn)


def _fails_alike(choice: Choice, failed: Choice, error: Unsatisfiable) -> bool:
    """Whether `choice` keeps what was to blame for an earlier failure."""
    same_version = choice.version == failed.version
    return {
        "nothing": True,
        "interpreter": choice.python == failed.python,
        "version": same_version,
        "cuda": same_version and choice.cuda == failed.cuda,
        "python": same_version and choice.python == failed.python,
    }[error.blame]


def _describe(choice: Choice) -> str:
    name = " ".join(filter(None, (choice.spec.framework, choice.version)))
    return f"{name} with CUDA {choice.cuda} and Python {choice.python}"


def _what_fits(spec: Spec) -> str:
    query = solver.Query(spec.framework, spec.version, NO_CUDA if spec.cuda == NO_CUDA else None, arch=spec.arch)
    lines = [
        f"  {spec.framework} {fit.version or ''}: CUDA {', '.join(fit.cuda)}"
        + (f"; cuDNN {fit.cudnn}" if fit.cudnn else "")
        + ("" if fit.default_index else " (from the vendor's index)")
        for fit in solver.fits(query)[:8]
    ]
    return "\n".join(["These fit:", *lines]) if lines else "`check` says which versions go together."
