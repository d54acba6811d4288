"""A CycloneDX bill of materials, from an image's lock and its dpkg database."""

import tarfile
from collections.abc import Iterator
from contextlib import suppress
from email.parser import HeaderParser
from typing import IO, Any
from urllib.parse import quote, urlencode

from generator.components import frameworks
from generator.core.release import __version__
from generator.lock.model import Lock

_DPKG_STATUS, _OS_RELEASE = "var/lib/dpkg/status", "usr/lib/os-release"


def system_files(layer: IO[bytes]) -> dict[str, str]:
    """Reads the files in a layer's tar that tell of the system's packages."""
    found = {}
    with suppress(tarfile.ReadError), tarfile.open(fileobj=layer, mode="r:") as archive:
        for member in archive:
            name = member.name.removeprefix("./").lstrip("/")
            if name in (_DPKG_STATUS, _OS_RELEASE) and member.isfile() and (file := archive.extractfile(member)):
                found[name] = file.read().decode(errors="replace")
    return found


def make_sbom(image_id: str, digest: str, lock: Lock, files: dict[str, str]) -> dict[str, Any]:
    """Lists the lock's packages that reach the image, and those that its topmost `system_files` name."""
    components = {one["purl"]: one for one in (*_locked(lock), *_system(files))}
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "component": {"type": "container", "name": image_id, "version": digest},
            "tools": {"components": [{"type": "application", "name": "gpu-images", "version": __version__}]},
        },
        "components": [components[purl] for purl in sorted(components)],
    }


def _locked(lock: Lock) -> Iterator[dict[str, Any]]:
    # Every image gets the installers' uv, which a uv among its own wheels replaces.
    wheels = {wheel.name: wheel for wheel in lock.installers if wheel.name == "uv"}
    wheels |= {wheel.name: wheel for wheel in lock.wheels}
    for wheel in wheels.values():
        yield _component("pypi", wheel.name, wheel.version, {}, wheel.sha256)
    if lock.builder and lock.version:  # The framework itself is compiled from source.
        yield _component("generic", lock.framework, lock.version, {})
    copied = [package for package in lock.builder if package.name in frameworks()[lock.framework].cuda.from_builder]
    for package in (*lock.conda, *copied):
        qualifiers = {"build": package.build, "channel": "conda-forge", "subdir": package.file.partition("/")[0]}
        yield _component("conda", package.name, package.version, qualifiers, package.sha256)


def _system(files: dict[str, str]) -> Iterator[dict[str, Any]]:
    settings = (line.partition("=") for line in files.get(_OS_RELEASE, "").splitlines())
    release = {key: value.strip("\"'") for key, _, value in settings}
    vendor = release.get("ID", "debian")
    for paragraph in files.get(_DPKG_STATUS, "").split("\n\n"):
        fields = HeaderParser().parsestr(paragraph.strip())
        if fields.get("Status", "").endswith(" installed"):
            qualifiers = {
                "arch": fields.get("Architecture", ""),
                "distro": f"{vendor}-{release['VERSION_ID']}" if "VERSION_ID" in release else "",
                # Debian files its advisories under the source package.
                "upstream": fields.get("Source", "").partition(" ")[0],
            }
            yield _component(f"deb/{vendor}", fields.get("Package", ""), fields.get("Version", ""), qualifiers)


def _component(kind: str, name: str, version: str, qualifiers: dict[str, str], sha256: str = "") -> dict[str, Any]:
    query = urlencode({key: value for key, value in qualifiers.items() if value}, quote_via=quote)
    purl = f"pkg:{kind}/{quote(name)}@{quote(version, safe=':')}" + (f"?{query}" if query else "")
    hashes = {"hashes": [{"alg": "SHA-256", "content": sha256}]} if sha256 else {}
    return {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl, **hashes}
