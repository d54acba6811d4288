"""The images of a matrix, as offers."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from generator.catalog.index import Needs, Offer, by_preference
from generator.catalog.needs import needs_of
from generator.core.files import state_dir
from generator.core.findings import Finding
from generator.hardware.gpus import Gpu
from generator.lock.project import Project, Target
from generator.solver.completions import best
from generator.solver.options import options
from generator.solver.query import Query
from generator.verify import evidence


def matrix_offers(project: Project, more_gpus: Iterable[Gpu] = ()) -> tuple[tuple[Offer, ...], list[Finding]]:
    """The offers, and a warning for each entry that can give none."""
    offers, findings = [], []
    tested = _tested_here()
    for image in project.images:
        if query := _versions(image):
            needs = needs_of(query, _measured(project.folder(image), image, tested), more_gpus)
            offers.append(Offer(**image.to_json(), needs=Needs.of(needs)))
        else:
            message = f"{image.id} is left out: the tables know no way to build it."
            findings.append(Finding("left-out", "warning", message, f"`check {image.id}` says why."))
    return by_preference(offers), findings


def _versions(image: Target) -> Query | None:
    """What is locked; before that, what `lock` is expected to choose."""
    query = image.query
    if image.lock:
        return query
    fit = next((fit for fit in options(query) if fit.default_index or image.spec.indexes), None)
    if fit is None:
        return None
    query = replace(query, version=fit.version, cuda=fit.cuda[0]).normalised()
    found = best(query)
    return replace(query, cudnn=found.cudnns[0].version if found and found.cudnns else None)


def _tested_here() -> dict[str, tuple[float, evidence.Evidence]]:
    """This machine's latest evidence under each image name, with its time."""
    found = {}
    with suppress(OSError):  # A read-only home has none.
        for time, key in sorted((path.stat().st_mtime, path.stem) for path in state_dir("evidence").glob("*.json")):
            if known := evidence.load(f"sha256:{key}"):
                found[known.image] = time, known
    return found


def _measured(folder: Path, image: Target, tested: dict[str, tuple[float, evidence.Evidence]]) -> dict[str, Any]:
    """What `test` measured since the image's folder last changed. Without an engine nothing ties that to one
    build, so it stands for the locked libraries' needs and never for a test result."""
    if not image.lock or image.reference not in tested:
        return {}
    time, known = tested[image.reference]
    return dict(known.measured) if all(path.stat().st_mtime <= time for path in folder.iterdir()) else {}
