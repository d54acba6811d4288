"""pylock.toml, and uv.lock, which uv exports as one. Their versions and hashes are kept exactly."""

import os
import posixpath
import re
import subprocess
import tomllib
from collections import Counter
from collections.abc import Mapping
from typing import Any

from generator.core.errors import InputError
from generator.matrix.document import Mistake
from generator.matrix.projects.needs import Needs, Toml, normalised
from generator.matrix.projects.pyproject import git_url, in_subdirectory, marked

_SELECTION = re.compile(r"""["']([\w.-]+)["'] +(not +)?in +(extras|dependency_groups)\b""")


def read_pylock(needs: Needs, name: str) -> None:
    file = Toml(name, needs.context)
    with file.well_formed():
        if file.get(str, "lock-version").partition(".")[0] != "1":
            raise Mistake(file.place("lock-version"), 'This release reads a pylock.toml with lock-version = "1.0".')
        default = file.get(list, "default-groups")
        groups = needs.chosen("groups", [*file.get(list, "dependency-groups"), *default])
        selected = {
            "extras": needs.chosen("extras", file.get(list, "extras")),
            "dependency_groups": [*groups, *map(normalised, default)],
        }
        _read_packages(needs, file, file.data, selected)


def read_uv_lock(needs: Needs, name: str) -> None:
    from uv import find_uv_bin

    file = Toml(name, needs.context)
    with file.well_formed():
        is_root = ({"editable": "."}, {"virtual": "."})
        root: Any = next((each for each in file.get(list, "package") if each.get("source") in is_root), {})
        extras = [*root.get("optional-dependencies", ()), *root.get("metadata", {}).get("provides-extras", ())]
        groups = [*root.get("dev-dependencies", ()), *file.get(dict, "manifest", "dependency-groups")]
        command = [find_uv_bin(), "export", "--frozen", "--offline", "--no-config", "--no-cache", "--color=never"]
        command += ["--format=pylock.toml", "--no-default-groups", "--no-emit-project" if root else "--all-packages"]
        command += [f"--extra={extra}" for extra in needs.chosen("extras", extras)]
        command += [f"--group={group}" for group in needs.chosen("groups", groups)]
        if not file.path.with_name("pyproject.toml").is_file():
            raise Mistake(file.place(), "uv reads this only with the project's pyproject.toml beside it.")
        result = _export(command, file)
        if result.returncode:
            raise Mistake(
                file.place(), f"uv cannot read this: {' '.join(result.stderr.split()).removeprefix('error: ')}"
            )
        _read_packages(needs, file, tomllib.loads(result.stdout), {})
        # The pins were resolved under these, and would contradict each other without them.
        for override in file.get(list, "manifest", "overrides"):
            wanted = f"{override['name']}[{','.join(override.get('extras', ()))}]{override.get('specifier', '')}"
            needs.add(marked(wanted, override.get("marker")), file.place("overrides"), "overrides")


def _export(command: list[str], file: Toml) -> subprocess.CompletedProcess[str]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
    return subprocess.run(command, cwd=file.path.parent, env=env, capture_output=True, encoding="utf-8")


def _read_packages(needs: Needs, file: Toml, lock: Mapping[str, Any], selected: Mapping[str, list[str]]) -> None:
    needs.exact = True
    with needs.at(file.place("requires-python")):
        needs.add_python(lock.get("requires-python", ""))
    packages = lock.get("packages", ())
    # The index that serves the most is taken for the author's default one. This host's may be a mirror of it.
    usual = next(iter(Counter(each.get("index") for each in packages).most_common(1)), (None, 0))[0]
    for package in packages:
        place = file.place(package["name"])
        with needs.at(place):
            marker = _SELECTION.sub(lambda found: _decided(found, selected), package.get("marker", ""))
            pin = needs.add(marked(_requirement(needs, file, package), marker), place)
            files = [*package.get("wheels", ()), package.get("sdist", {}), package.get("archive", {})]
            if hashes := tuple(filter(None, (each.get("hashes", {}).get("sha256") for each in files))):
                needs.hashes[pin, str(place)] = hashes
            if "://" in package.get("index", ""):
                index = needs.add_index(package["index"], place)
                if package["index"] != usual:
                    needs.routes[index, marked(normalised(package["name"]), marker)] = None
    needs.refuse_too_many(file.place())


def _decided(found: re.Match[str], selected: Mapping[str, list[str]]) -> str:
    """Replaces a test for an extra or a group with one that is as true in every image."""
    holds = (normalised(found[1]) in selected.get(found[3], ())) != bool(found[2])
    return f'os_name {"==" if holds else "!="} "posix"'


def _requirement(needs: Needs, file: Toml, package: Mapping[str, Any]) -> str:
    name = package["name"]
    if vcs := package.get("vcs"):
        if vcs["type"] != "git" or "url" not in vcs:
            raise InputError(f"{name} must come from a git repository with a URL.")
        return f"{name} @ {git_url(vcs['url'], vcs['commit-id'], vcs.get('subdirectory'))}"
    direct = package.get("directory") or package.get("archive")
    if direct and "path" in direct:
        return needs.local(file.name, posixpath.join(direct["path"], direct.get("subdirectory", ".")))
    if direct:
        return f"{name} @ {direct['url']}{in_subdirectory(direct.get('subdirectory'))}"
    if "version" not in package:
        raise InputError(f"{name} has no version.")
    return f"{name}=={package['version']}"
