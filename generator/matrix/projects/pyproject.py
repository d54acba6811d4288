"""pyproject.toml: the standard tables, with uv's sources and indexes, and Poetry's tables."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from generator.core.errors import InputError
from generator.core.text import quoted
from generator.matrix.document import Mistake, Place
from generator.matrix.projects import pip
from generator.matrix.projects.needs import Needs, Toml, name_of, normalised


def read_file(needs: Needs, name: str) -> None:
    """Reads what the project depends on. The project itself is added only where a build must tell what that is."""
    file = Toml(name, needs.context)
    with file.well_formed():
        _Reader(needs, file).read()


def states_dependencies(file: Toml) -> bool:
    """Whether the file says what the project needs, and does not only configure tools."""
    poetry = file.get(dict, "tool", "poetry", "dependencies")
    return bool(poetry or file.get(list, "project", "dependencies") or _is_dynamic(file))


def _is_dynamic(file: Toml) -> bool:
    return "dependencies" in file.get(list, "project", "dynamic")


def _by_name(table: Mapping[str, Any]) -> dict[str, Any]:
    return {normalised(name): value for name, value in table.items()}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def marked(requirement: str, *markers: str | None) -> str:
    """Adds markers, all of which must hold, to a requirement that has none."""
    given = [str(marker) for marker in markers if marker]
    marker = " and ".join(f"({each})" for each in given) if len(given) > 1 else "".join(given)
    return f"{requirement} ; {marker}" if marker else requirement


def git_url(url: str, revision: str | None, subdirectory: str | None) -> str:
    url = re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", url.removeprefix("git+"))
    return f"git+{url}" + (f"@{revision}" if revision else "") + in_subdirectory(subdirectory)


def in_subdirectory(subdirectory: str | None) -> str:
    return f"#subdirectory={subdirectory}" if subdirectory else ""


class _Reader:
    def __init__(self, needs: Needs, file: Toml) -> None:
        self.needs, self.file = needs, file
        self.name = normalised(file.get(str, "project", "name") or file.get(str, "tool", "poetry", "name"))
        self.optional = _by_name(file.get(dict, "project", "optional-dependencies"))
        self.groups = _by_name(file.get(dict, "dependency-groups"))
        if legacy := file.get(list, "tool", "uv", "dev-dependencies"):
            self.groups["dev"] = [*self.groups.get("dev", ()), *legacy]
        self.poetry = file.get(dict, "tool", "poetry")
        self.poetry_extras = _by_name(self.poetry.get("extras", {}))
        poetry_groups = _by_name(self.poetry.get("group", {}))
        self.poetry_groups = {name: group.get("dependencies", {}) for name, group in poetry_groups.items()}
        if legacy := self.poetry.get("dev-dependencies"):
            self.poetry_groups["dev"] = self.poetry_groups.get("dev", {}) | legacy
        self.extra_files = _by_name(file.get(dict, "tool", "setuptools", "dynamic", "optional-dependencies"))
        self.extras = needs.chosen("extras", [*self.optional, *self.poetry_extras, *self.extra_files])
        self.chosen_groups = needs.chosen("groups", [*self.groups, *self.poetry_groups])
        self.sources = _by_name(file.get(dict, "tool", "uv", "sources"))
        self.indexes = [*file.get(list, "tool", "uv", "index"), *self.poetry.get("source", ())]

    def read(self) -> None:
        file, needs = self.file, self.needs
        if not (file.get(dict, "project") or self.poetry or self.groups):
            remedy = "Name the project's requirements file, or put its folder in `packages`."
            raise Mistake(file.place(), f"This file has no [project] or [tool.poetry] table. {remedy}")
        with needs.at(file.place("requires-python")):
            needs.add_python(file.get(str, "project", "requires-python"))
        self._add_indexes()
        lines = [*file.get(list, "project", "dependencies")]
        lines += [line for extra in self.extras for line in _listed(self.optional.get(extra, []))]
        lines += [line for group in self.chosen_groups for line in self._group(group, ())]
        self._add_all(lines, "packages", set(self.extras))
        self._add_all(file.get(list, "tool", "uv", "constraint-dependencies"), "constraints", set())
        self._add_all(file.get(list, "tool", "uv", "override-dependencies"), "overrides", set())
        if file.get(str, "tool", "uv", "prerelease") == "allow":
            needs.options["--prerelease=allow"] = None
        self._read_poetry()
        self._read_dynamic()

    def _group(self, name: str, including: tuple[str, ...]) -> Iterator[Any]:
        if name in including or (including and name not in self.groups):
            fault = "includes itself" if name in including else "is included, and not defined"
            raise Mistake(self.file.place(name), f"The dependency group {quoted(name)} {fault}.")
        for item in _listed(self.groups.get(name, [])):
            if isinstance(item, dict):
                yield from self._group(normalised(item["include-group"]), (*including, name))
            else:
                yield item

    def _add_all(self, lines: list[Any], key: str, taken: set[str], marker: str = "") -> None:
        """Adds requirements. One that names the project itself stands for extras, unless those are `taken`."""
        for line in lines:
            place = self.file.place(str(line))
            with self.needs.at(place):
                if not isinstance(line, str):
                    raise InputError(f"Expected a requirement in quotes, found {quoted(str(line))}.")
                wanted, _, own = (part.strip() for part in line.partition(" ;" if "://" in line else ";"))
                both = f"({own}) and ({marker})" if own and marker else own or marker
                if not self.name or name_of(line) != self.name:
                    self._add(wanted, both, place, key)
                    continue
                for extra in map(normalised, re.findall(r"[\w.-]+", "".join(re.findall(r"\[(.*?)\]", wanted)))):
                    if extra not in taken:
                        self._add_all(_listed(self.optional.get(extra, [])), key, taken | {extra}, both)

    def _add(self, wanted: str, marker: str, place: Place, key: str) -> None:
        """Adds a requirement, from wherever [tool.uv.sources] says that it comes."""
        elsewhere: list[str] = []
        for source in _listed(self.sources.get(name_of(wanted), [])):
            extra, group = (normalised(source.get(kind, "")) for kind in ("extra", "group"))
            if extra in ("", *self.extras) and group in ("", *self.chosen_groups):
                if "index" in source:
                    self._route(source["index"], marked(name_of(wanted), source.get("marker")))
                else:
                    self.needs.add(marked(self._located(wanted, source), marker, source.get("marker")), place, key)
                    elsewhere.append(source.get("marker", ""))
        if all(elsewhere):
            self.needs.add(marked(wanted, marker), place, key)

    def _located(self, wanted: str, source: Mapping[str, Any]) -> str:
        """Writes a requirement as a direct reference or a path. uv and Poetry spell these alike."""
        name, extras = name_of(wanted), "".join(re.findall(r"\[.*?\]", wanted)[:1])
        if "git" in source:
            revision = source.get("rev") or source.get("tag") or source.get("branch")
            return f"{name}{extras} @ {git_url(source['git'], revision, source.get('subdirectory'))}"
        if "url" in source:
            return f"{name}{extras} @ {source['url']}{in_subdirectory(source.get('subdirectory'))}"
        return self.needs.local(self.file.name, source.get("path") or source.get("file") or self._member(name)) + extras

    def _member(self, name: str) -> str:
        """Finds the folder of a member of uv's workspace."""
        root = self.file.path.parent
        for pattern in self.file.get(list, "tool", "uv", "workspace", "members"):
            for path in sorted(root.glob(f"{pattern.strip('/')}/pyproject.toml")):
                relative = path.relative_to(root).as_posix()
                member = Toml(self.needs.beside(self.file.name, relative), self.needs.context)
                if normalised(member.get(str, "project", "name")) == name:
                    return posixpath.dirname(relative)
        raise InputError(f"The source of {name} is no index, git, url, path or member of this file's workspace.")

    def _add_indexes(self) -> None:
        """Adds the indexes that any package may come from. An explicit one is added by the package that names it."""
        uv = self.file.get(dict, "tool", "uv")
        older = [{"url": url, "default": True} for url in _listed(uv.get("index-url", []))]
        older += [{"url": url} for url in uv.get("extra-index-url", ())]
        older += [{"url": url, "format": "flat"} for url in uv.get("find-links", ())]
        for index in [*self.indexes, *older]:
            if "url" in index and not index.get("explicit") and index.get("priority") != "explicit":
                with self.needs.at(self.file.place(index["url"])):
                    name = self._add_index(index)
                    if index.get("default") or index.get("priority") in ("primary", "default"):
                        self.needs.routes[name, "*"] = None

    def _add_index(self, index: Mapping[str, Any]) -> str:
        flat = index.get("format") == "flat" or index["url"].endswith(".html")
        return self.needs.add_index(index["url"], self.file.place(index["url"]), index.get("name", ""), flat=flat)

    def _route(self, index_name: str, requirement: str) -> None:
        index = {each.get("name", "").lower(): each for each in self.indexes}.get(index_name.lower(), {})
        if "url" in index:
            self.needs.routes[self._add_index(index), requirement] = None
        elif index_name.lower() != "pypi":
            raise InputError(
                f"{name_of(requirement)} comes from the index {quoted(index_name)}, which has no url here."
            )

    def _read_poetry(self) -> None:
        standard = (
            set(map(name_of, self.needs.lists["packages"]))
            if "dependencies" in self.file.get(dict, "project")
            else None
        )
        in_extras = {normalised(name) for extra in self.extras for name in self.poetry_extras.get(extra, ())}
        tables = [self.poetry.get("dependencies", {}), *(self.poetry_groups.get(x, {}) for x in self.chosen_groups)]
        for table in tables:
            for name, value in table.items():
                for each in _listed(value):
                    details = each if isinstance(each, dict) else {"version": each}
                    # Beside [project], the main table only says where those packages come from.
                    if standard is not None and table is tables[0]:
                        is_wanted = name == "python" or normalised(name) in standard
                    else:
                        is_wanted = not details.get("optional") or normalised(name) in in_extras
                    if is_wanted:
                        with self.needs.at(self.file.place(name)):
                            self._add_from_poetry(name, details)

    def _add_from_poetry(self, name: str, details: Mapping[str, Any]) -> None:
        from poetry.core.constraints.version import VersionUnion
        from poetry.core.factory import Factory

        plain = {key: details[key] for key in ("version", "python", "platform", "markers", "extras") if key in details}
        try:
            dependency = Factory.create_dependency(name, {"version": "*"} | plain)
        except ValueError as error:
            raise InputError(f"Poetry cannot read what {name} asks for: {error}") from None
        if isinstance(dependency.constraint, VersionUnion) and "||" in dependency.base_pep_508_name:
            # A requirement has no "or". The newest alternative is the one that a resolver would try first.
            dependency = dependency.with_constraint(dependency.constraint.ranges[-1])
        wanted = dependency.base_pep_508_name
        marker = "" if dependency.marker.is_any() else str(dependency.marker)
        if name == "python":
            self.needs.add_python(wanted.removeprefix("python").strip(" ()"))
            return
        if details.keys() & {"git", "url", "path", "file"}:
            wanted = self._located(wanted, details)
        if "source" in details:
            self._route(details["source"], marked(normalised(name), marker))
        self.needs.add(marked(wanted, marker), self.file.place(name))

    def _read_dynamic(self) -> None:
        """Reads the requirements files that setuptools is told of. Any other backend must be asked by a build."""
        main = self.file.get(dict, "tool", "setuptools", "dynamic", "dependencies")
        with self.needs.at(self.file.place("dynamic")):
            for table in (main, *(self.extra_files.get(extra, {}) for extra in self.extras)):
                for path in _listed(table.get("file", [])):
                    pip.read_file(self.needs, self.needs.beside(self.file.name, path))
            if _is_dynamic(self.file) and not main and not self.poetry.get("dependencies"):
                extras = ",".join(self.needs.chosen("extras", self.needs.asked["extras"]))
                self.needs.add(self.needs.local(self.file.name, ".") + (extras and f"[{extras}]"), self.file.place())
