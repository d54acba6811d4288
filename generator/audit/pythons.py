"""The image's Python environments, and the packages in them."""

import posixpath
import re
from dataclasses import dataclass, field

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from generator.audit.reading.scanned import ScannedImage
from generator.core import versions

_SITE = re.compile(r"(?P<prefix>.*)/lib(?:64)?/python(?P<version>\d(?:\.\d{1,3})?t?)/(?:site|dist)-packages")
_METADATA = re.compile(r"(?P<name>[^-]+)-(?P<version>\d[^-]{0,60}?)(?:-py[\d.]+)?\.(?:dist|egg)-info")
_CACHES = re.compile(r"/(?:pkgs|\.cache)/")


@dataclass(frozen=True)
class Distribution:
    #: In lower case, with underscores.
    name: str
    version: str
    #: Its `Requires-Dist` lines.
    metadata: str

    def requires(self, pattern: str) -> SpecifierSet | None:
        """What it asks of the first dependency whose name matches, whatever the extra."""
        for line in re.findall(f"Requires-Dist: *((?:{pattern})(?![\\w-])[^;\\n]{{0,200}})", self.metadata):
            try:
                return Requirement(line).specifier
            except InvalidRequirement:
                continue
        return None


@dataclass
class Environment:
    #: None where packages lie in the image with nothing to import them.
    interpreter: str | None
    version: str | None
    sites: list[str] = field(default_factory=list)
    packages: list[Distribution] = field(default_factory=list)

    def package(self, pattern: str) -> Distribution | None:
        return next((package for package in self.packages if re.fullmatch(pattern, package.name)), None)


def distributions(image: ScannedImage, site: str) -> list[Distribution]:
    return [
        Distribution(
            found["name"].lower().replace(".", "_"), found["version"], image.tree.text(f"{site}/{found[0]}/METADATA")
        )
        for found in map(_METADATA.fullmatch, image.tree.names(site))
        if found
    ]


def environments(image: ScannedImage) -> list[Environment]:
    """Lists the image's Python environments. The one that `python` starts comes first."""
    default = image.which("python") or image.which("python3")
    found = {default: Environment(default, _version(image, default), image.folders_in("PYTHONPATH"))}
    sites = [f"{folder}/{name}" for folder, name, file in image.tree.walk() if name.endswith("-packages")]
    # /usr/local, where pip installs, comes before /usr.
    for site in sorted(sites, key=lambda site: not site.startswith("/usr/local/")):
        if _CACHES.search(site) or not site.endswith(("/site-packages", "/dist-packages")):
            continue
        layout = _SITE.fullmatch(site)
        interpreter = _interpreter(image, layout["prefix"], layout["version"]) if layout else default
        if interpreter and default and _is_same(image, interpreter, default):
            interpreter = default
        environment = found.setdefault(interpreter, Environment(interpreter, _version(image, interpreter)))
        environment.sites.append(site)
        if layout and not environment.version and "." in layout["version"]:
            environment.version = layout["version"].rstrip("t")
    for environment in found.values():
        environment.packages = [package for site in environment.sites for package in distributions(image, site)]
    return list(found.values())


def _interpreter(image: ScannedImage, prefix: str, version: str) -> str | None:
    wanted = version.rstrip("t")
    own = [f"{prefix}/bin/python{suffix}" for suffix in (version, "3", "")]
    own = [path for path in own if versions.matches(_version(image, path) or wanted, wanted)]
    # A system Python also reads /usr/local and the user's ~/.local.
    return next(filter(image.tree.is_file, own), None) or image.which(f"python{version}")


def _is_same(image: ScannedImage, one: str, other: str) -> bool:
    """Whether two paths start one environment. A virtual one links to its base's interpreter, yet is another."""

    def identity(path: str) -> tuple[str | None, str | None]:
        return image.tree.resolve(path), image.tree.resolve(f"{posixpath.dirname(path)}/../pyvenv.cfg")

    in_one_venv = identity(one)[1] is not None and identity(one)[1] == identity(other)[1]
    return in_one_venv or identity(one) == identity(other)


def _version(image: ScannedImage, interpreter: str | None) -> str | None:
    found = re.search(r"python(\d\.\d{1,3})[a-z]?$", (interpreter and image.tree.resolve(interpreter)) or "")
    return found[1] if found else None
