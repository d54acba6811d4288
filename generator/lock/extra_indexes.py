"""Decides which packages come from the indexes that a project's files name.

An extra index is asked only for a package that the default index cannot serve, so it shadows nothing.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from generator.components.component import Choice
from generator.core.errors import MachineError
from generator.core.parallel import parallel_map
from generator.lock import mirrors, wishes
from generator.lock.model import Lock, Unsatisfiable, input_checksum
from generator.lock.resolve import Preferences, resolve
from generator.matrix.projects.needs import NAMES, name_of, normalised, vendor_cuda
from generator.matrix.spec import Index, Spec, index_variable
from generator.solver.options import options
from generator.solver.query import Query

#: How a failure says that the indexes lack a package, or its release for this image.
_LACKING = re.compile(r"([\w.-]+) is not on the index|The index has no ([\w.-]+)|([\w.-]+)\S*(?: \d\S*)? has no wheel")


def serves_framework(spec: Spec, choice: Choice) -> bool:
    """Whether the project names the vendor's index for this CUDA."""
    name = spec.components[0].distribution(choice) or ""
    return any(vendor_cuda(index.url, name) == choice.cuda for index in spec.indexes if not index.packages)


def resolve_project(spec: Spec, choice: Choice, preferences: Preferences) -> Lock:
    """Like `resolve`, with each package tied to its index, and the project's hashes checked."""
    own = wishes.with_environment(spec, choice) if spec.wishes.conda else spec
    extra = [index for index in spec.indexes if not index.packages]
    first = [x for x in extra if (x.name, "*") in spec.wishes.routes and not vendor_cuda(x.url)]
    homes = _stated_homes(spec, choice)
    _find_homes(homes, filter(None, map(name_of, own.packages)), first)
    while True:
        tied = (replace(x, packages=(*x.packages, *(p for p in homes if homes[p] == x.name))) for x in spec.indexes)
        try:
            lock = resolve(replace(own, indexes=tuple(x for x in tied if x.packages)), choice, preferences)
        except Unsatisfiable as error:
            if error.findings:
                raise
            lacking = [normalised("".join(found)) for found in _LACKING.findall(error.message)]
            try:
                if not _find_homes(homes, lacking, extra):
                    raise
            except MachineError as unread:
                raise Unsatisfiable(
                    f"{error.message}\n{unread.message}", *error.blamed, remedy=unread.remedy
                ) from error
        else:
            if not _find_homes(homes, (x.name for x in lock.wheels), first):
                wishes.refuse_second_stack(own, lock)
                wishes.refuse_other_files(spec, lock)
                return replace(lock, input=input_checksum(spec))


def _stated_homes(spec: Spec, choice: Choice) -> dict[str, str]:
    """Gives the index of each package for which the project names one. An empty name is the entry's own choice."""
    homes = {package: "" for index in spec.indexes for package in index.packages}
    indexes = {index.name: index for index in spec.indexes}
    framework = spec.components[0].distribution(choice) or ""
    for index, line in spec.wishes.routes:
        # A vendor's index only names a CUDA, unless a lock file fixes the very files.
        if spec.wishes.exact or not vendor_cuda(indexes[index].url, framework):
            for requirement in wishes.applying([line], choice.python, choice.arch):
                homes.setdefault(requirement.name, index)
    vendor = [x for x in spec.indexes if not x.packages and vendor_cuda(x.url, framework) == choice.cuda]
    if vendor and not any(
        x.default_index for x in options(Query(spec.framework, choice.version, choice.cuda, arch=spec.arch))
    ):
        homes = dict.fromkeys(NAMES["vendor"]["packages"], vendor[0].name) | homes
    for index in sorted(set(homes.values()) - {""}):
        packages = [package for package in homes if homes[package] == index]
        try:
            _serves(indexes[index], packages[0])
        except MachineError as error:
            remedy = f"{error.remedy} Or name releases of {', '.join(packages)} from the default index in `overrides`."
            raise MachineError(error.message, remedy) from error
    return homes


def _find_homes(homes: dict[str, str], packages: Iterable[str], indexes: list[Index]) -> bool:
    """Ties each package that has no index yet to the first of `indexes` that has it. Returns whether any was tied."""
    before, packages = len(homes), list(dict.fromkeys(packages))
    for index in indexes:
        asked = [(index, package) for package in packages if package not in homes]
        answers = parallel_map(lambda pair: _serves(*pair), asked)
        homes |= {package: index.name for (_, package), served in zip(asked, answers, strict=True) if served}
    return len(homes) > before


def _serves(index: Index, package: str) -> bool:
    import httpx

    login = mirrors.login_for(index.url, (index,))
    try:
        answer = _client().get(index.url if index.flat else f"{index.url.rstrip('/')}/{package}/", auth=login)
        if answer.is_server_error:
            answer.raise_for_status()
    except httpx.HTTPError as error:
        text = f"The project's index {index.url} cannot be reached for {package}: {error}"
        raise MachineError(text, "Lock where it can be reached, or name a mirror of it under `indexes`.") from error
    if answer.status_code == 401:
        variable = index_variable(index.name)
        remedy = f"Put it in ~/.netrc, or in {variable}_USERNAME and {variable}_PASSWORD."
        raise MachineError(f"The index {index.name} {'refused the login' if login else 'needs a login'}.", remedy)
    files = rf"[/\"'>]{package.replace('-', '[-_.]')}-\d"
    return answer.is_success and (not index.flat or bool(re.search(files, answer.text, re.IGNORECASE)))


_client = cache(mirrors.http_client)
