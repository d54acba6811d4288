"""Finds the known vulnerabilities of the packages in an image's SBOM, and says which packages nobody looked up."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from generator.build.current import Built
from generator.core import progress
from generator.core.errors import FactoryError, MachineError
from generator.core.files import spool
from generator.core.findings import Finding, by_severity
from generator.core.text import some
from generator.core.waivers import Waiver, waived
from generator.distribution.client import Client, StoredImage
from generator.engine import Engine
from generator.lock.model import Lock
from generator.lock.project import Project, Target
from generator.oci.image import Image
from generator.oci.stream import Malformed, Stream
from generator.publish import attachments, osv, sbom
from generator.publish.osv import SCORES, Rating, Subject
from generator.publish.sbom import Package


@dataclass(frozen=True)
class Scan:
    id: str
    findings: list[Finding]
    scanned: list[Package]
    not_scanned: list[Package]
    databases: dict[str, str]

    def to_json(self) -> dict[str, Any]:
        skipped = [package.purl for package in self.not_scanned]
        return {"id": self.id, "scanned": len(self.scanned), "not_scanned": skipped, "databases": self.databases}


@dataclass(frozen=True)
class Scanner:
    #: From this rating on, a vulnerability is an error. One without a rating counts as low.
    fail_on: Rating
    #: Its entries' `waive` applies to the images with their ids. It need not exist.
    matrix: Path

    def __post_init__(self) -> None:
        osv.program()

    def published(self, client: Client, image: StoredImage) -> Scan:
        attached = attachments.read(client, image)
        waivers = attached.evidence.terms.waivers if attached.evidence else ()
        return self.scan(image.id, sbom.attached_packages(client, image, attached.manifests), waivers)

    def built(self, image_id: str, image: Image, lock: Lock | None) -> Scan:
        found: dict[str, dict[str, str]] = {}

        def read(layer: Stream) -> dict[str, str]:
            with spool() as plain:
                plain.writelines(layer.rest())
                plain.seek(0)
                return sbom.system_files(plain)

        try:
            with progress.step(f"Reading {image_id}"):
                image.read_layers(read, found.__setitem__)
        except Malformed as error:
            raise FactoryError(f"{image_id} cannot be read: {error}.", "Build it again.") from error
        topmost = {name: text for diff_id in image.diff_ids for name, text in found[diff_id].items()}
        return self.scan(image_id, sbom.packages_of(lock, topmost))

    def entry(self, project: Project, target: Target) -> Scan:
        """Scans an entry's image if the engine has it as it is now, and else its lock."""
        lock = target.locked
        try:
            built = Built.of(Engine.connect(), project, target)
        except MachineError:
            built = None
        if built and built.image and not built.problem():
            return self.built(target.id, built.image, lock)
        progress.say(f"{target.id} is not built from its current lock, so only the lock is scanned.")
        return self.scan(target.id, sbom.packages_of(lock, {}))

    def scan(self, image_id: str, packages: Sequence[Package], waivers: Sequence[Waiver] = ()) -> Scan:
        """`waivers` are those of its evidence, and count unless the matrix has the image."""
        subjects: dict[Subject | None, list[Package]] = defaultdict(list)
        for package in packages:
            subjects[_subject(package)].append(package)
        with progress.step(f"Scanning {image_id}"):
            answer = osv.look_up([subject for subject in subjects if subject])
        skipped = {subject: group for subject, group in subjects.items() if subject not in answer.scanned}
        scanned = [package for subject in subjects if subject in answer.scanned for package in subjects[subject]]
        worst_first = sorted(answer.advisories, key=lambda one: (-SCORES[one.rating or Rating.LOW], one.subject))
        findings = [self._vulnerable(image_id, one, subjects[one.subject]) for one in worst_first]
        findings += _not_scanned(image_id, skipped, scanned)
        entries = Project.load(self.matrix).images if self.matrix.is_file() else ()
        waivers = next((entry.spec.waive for entry in entries if entry.id == image_id), waivers)
        findings = by_severity(finding.about(image=image_id) for finding in waived(findings, waivers))
        return Scan(image_id, findings, scanned, [one for group in skipped.values() for one in group], answer.databases)

    def _vulnerable(self, image_id: str, advisory: osv.Advisory, packages: list[Package]) -> Finding:
        _, name, version = advisory.subject
        holders = [
            f"inside {one.inside}" if one.inside else one.name for one in packages if one.inside or one.name != name
        ]
        message = f"{image_id}: {name} {version}" + (f" ({some(holders)})" if holders else "")
        message += f" has {advisory.ids[0]}, {advisory.rating or 'unrated'}. {advisory.summary}"
        remedy = "No fix is known. If it does not bear on you, `waive` it."
        if advisory.fixed and packages:
            own = packages[0].inside or name
            command = "lock --system" if packages[0].kind == "deb" else f"lock --upgrade-package {own}"
            remedy = f"It is fixed in {some(advisory.fixed)}. Run `{command}`, then `build`."
        details = {"package": name, "version": version, "ids": advisory.ids, "rating": advisory.rating}
        fails = SCORES[advisory.rating or Rating.LOW] >= SCORES[self.fail_on]
        return Finding(
            "vulnerable", "error" if fails else "warning", message.strip(), remedy, details | {"fixed": advisory.fixed}
        )


def _subject(package: Package) -> Subject | None:
    if ecosystem := {"pypi": "PyPI", "cargo": "crates.io"}.get(package.kind):
        return Subject(ecosystem, package.name, package.version)
    vendor, _, release = package.qualifiers.get("distro", "").partition("-")
    if package.kind != "deb" or vendor not in ("debian", "ubuntu") or not release:
        return None
    source, _, version = package.qualifiers.get("upstream", "").partition("@")
    lts = ":LTS" if vendor == "ubuntu" and release.endswith(tuple(f"{digit}.04" for digit in "02468")) else ""
    return Subject(f"{vendor.title()}:{release}{lts}", source or package.name, version or package.version)


def _not_scanned(
    image_id: str, skipped: dict[Subject | None, list[Package]], scanned: list[Package]
) -> Iterator[Finding]:
    by_database: dict[str | None, list[Package]] = defaultdict(list)
    for subject, packages in skipped.items():
        by_database[subject.database if subject else None] += packages
    for database, packages in by_database.items():
        names = some(one.name for one in sorted(packages, key=lambda one: one.name not in ("python", "openssl")))
        message = f"{image_id}: {len(packages)} packages were not scanned ({names}): "
        if database is None:
            message += f"OSV has no database for these ({some(package.kind for package in packages)})."
            yield Finding("not-scanned", "warning", message, "A scanner that matches CPEs can read the SBOM.")
        else:
            # A missing database must not open the gate. That of the copies inside programs may be left out.
            is_needed = not all(package.inside for package in packages)
            message += f"the {database} database is missing, empty or damaged."
            yield Finding("not-scanned", "error" if is_needed else "warning", message, osv.GET_DATABASES)
    if not any(one.kind == "deb" for group in (scanned, *skipped.values()) for one in group):
        message = f"{image_id}: its system packages were not scanned: it is not built, or has no dpkg database."
        yield Finding("not-scanned", "warning", message, "Run `build` first.")
    if names := some(package.name for package in scanned if package.source):
        message = (
            f"{image_id}: {names} came from elsewhere, and OSV knows only public releases of that name and version."
        )
        yield Finding("not-scanned", "warning", message, "Ask whoever makes them.")
