"""Tells when an import fails because a later release of a dependency removed what it uses."""

import re
from contextlib import suppress
from dataclasses import replace

from packaging.requirements import Requirement

from generator.codebase import names
from generator.core.errors import FactoryError
from generator.core.findings import Finding
from generator.core.versions import matches
from generator.core.waivers import waived
from generator.project.lock import Wheel
from generator.project.project import Target
from generator.resolve.dates import day_after_release, releases_in, version_on
from generator.resolve.removals import last_day_with
from generator.smoke.workload import Workload

#: What Python says of a name that is gone. The group is the top-level module that lacks it.
_REMOVED = re.compile(
    r"(?m)^(?:ImportError: cannot import name '\w+' from '(\w+)"
    r"|ModuleNotFoundError: No module named '(\w+)\.|AttributeError: module '(\w+)[\w.]*' has no attribute"
    r"|AttributeError: `(np)\.\w+` was removed|ValueError: (numpy)\.dtype size changed)"
)
_LOST_MODULE = re.compile(r"ModuleNotFoundError: No module named '([\w.]+)'")
_FRAME = re.compile(r'File "(/[^"]+)", line')
_INSTALLED = re.compile(r"/(?:site|dist)-packages/(\w+)")


def blame_later_release(finding: Finding, workload: Workload) -> Finding:
    """Turns an `import-failed` into `dependency-too-new`, if a day can be found on which the name was still there.

    Otherwise only the remedy says that this may be the cause."""
    output = str(finding.details.get("output", ""))
    removed = list(_REMOVED.finditer(output))
    # A waiver names the finding's code, which must then stay.
    if not removed or waived([finding], workload.terms.waivers) != [finding]:
        return finding
    module = _module_of(removed[-1])
    if workload.target:
        user = _user_of(module, output[: removed[-1].start()])
        lost = _LOST_MODULE.match(output, removed[-1].start())
        with suppress(FactoryError):  # An index that is out of reach must not cost the test its result.
            if dated := _dated(finding, user, module, lost[1] if lost else "", workload.target):
                return dated
    return replace(finding, remedy=_if_removed(module))


def remedy_for_lost_name(output: str) -> str | None:
    """For output in which Python misses a name in a module, says what to do if a later release removed it."""
    removed = list(_REMOVED.finditer(output))
    return _if_removed(_module_of(removed[-1])) if removed else None


def _module_of(removed: re.Match[str]) -> str:
    module = next(filter(None, removed.groups()))
    return "numpy" if module == "np" else module


def _if_removed(module: str) -> str:
    return f"If a later release of {module} removed that, pin an earlier one, or set `as_of` to a day when this worked."


def _user_of(module: str, traceback: str) -> str | None:
    """The installed top-level module that asked `module` for the name. None if it was the owner's code."""
    for path in reversed(_FRAME.findall(traceback)):
        installed = _INSTALLED.search(path)
        if not installed or installed[1] != module:
            return installed[1] if installed else None
    return None


def _dated(finding: Finding, user: str | None, module: str, lost_module: str, target: Target) -> Finding | None:
    """Gives the finding with its day: the last with the lost module, or else that of the package which uses it.

    The later the day, the newer the framework, and the more GPUs it runs on."""
    lock, indexes = target.locked, target.spec.indexes
    releases = releases_in(lock)
    dependency = releases.get(names.provider_among(module, releases) or "")
    package = releases.get(names.provider_among(user, releases) or "") if user else None
    if not isinstance(dependency, Wheel):
        return None
    uses = f"{package.name} {package.version}" if package else user or "Your code"
    day = last_day_with(lost_module, dependency, lock, indexes) if lost_module else None
    reason = f"when {dependency.name} still had that"
    if package and not day:
        day, later = (day_after_release(each.name, lock, indexes) for each in (package, dependency))
        day = day if day and later and day < later else None
        reason = f"when {uses} came out"
    if not day:
        return None
    message = f"{uses} uses something that is gone from {dependency.name} {dependency.version}. {finding.message}"
    details = {"package": (package or dependency).name, **finding.details}
    earlier = version_on(day, dependency, lock, indexes)
    if earlier and (pin := _pin_against(dependency, earlier, target)):
        remedy = (
            f"The entry or its project's files ask for {pin}, which holds whatever `as_of` says. "
            f"Ask for {dependency.name} {earlier} in its place, the newest release {reason}, or correct the code."
        )
        details["pin"] = pin
    else:
        remedy = f"Set `as_of: {day}` in the entry, which takes the packages that there were {reason}."
        details["as_of"] = day.isoformat()
    return Finding("dependency-too-new", finding.severity, message, remedy, details)


def _pin_against(dependency: Wheel, earlier: str, target: Target) -> str | None:
    """Gives what the entry says that brought the locked release of a dependency, and rules out an earlier one."""
    spec = target.spec
    if dependency.name == target.framework.distribution(target.locked.choice) and not matches(earlier, spec.version):
        return f"`version: {spec.version}`"
    for requirement in map(Requirement, (*spec.overrides, *spec.packages, *spec.constraints)):
        allowed = list(requirement.specifier.filter([dependency.version, earlier], prereleases=True))
        if requirement.name == dependency.name and allowed == [dependency.version]:
            return f"{requirement.name}{requirement.specifier}"
    return None
