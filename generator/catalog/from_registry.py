"""The catalog of what a repository holds."""

from datetime import UTC, datetime

from generator.catalog.index import Catalog, Offer
from generator.catalog.needs import needs_of
from generator.catalog.rules import by_preference
from generator.core import labels
from generator.core.errors import InputError
from generator.core.findings import Finding
from generator.core.versions import series
from generator.matrix.spec import NO_CUDA
from generator.publish.listing import Listing, PublishedImage
from generator.solver import Query
from generator.verify.evidence import LEVELS


def catalog_of(listing: Listing) -> tuple[Catalog, list[Finding]]:
    """The catalog, and a warning for each image that is left out of it."""
    offers, findings = [], []
    for release in listing.releases:
        for image in release.images:
            try:
                offers.append(_offer(listing.repository, release.tag, image))
            except (InputError, KeyError, TypeError, ValueError, AttributeError) as error:
                cause = f"it has no label {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
                message = f"{release.tag} for {image.arch} is left out: {cause}."
                findings.append(Finding("left-out", "warning", message, "Test and publish it again."))
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return Catalog(listing.repository, now, by_preference(offers)), findings


def _offer(repository: str, tag: str, image: PublishedImage) -> Offer:
    if image.doubtful:
        raise ValueError("some of its evidence cannot be read")
    levels = image.evidence.statuses if image.evidence else dict.fromkeys(LEVELS, "not-run")
    if failed := [level for level, status in levels.items() if status == "failed"]:
        raise ValueError(f"it has since failed its {' and '.join(failed)} test")
    framework, cuda = image.labels[labels.FRAMEWORK], image.labels.get(labels.CUDA, NO_CUDA)
    version, cudnn, python = map(image.labels.get, (labels.VERSION, labels.CUDNN, labels.PYTHON))
    made_for = tuple(filter(None, image.labels.get(labels.GPUS, "").split(",")))
    query = Query(framework, version, cuda, cudnn, arch=image.arch, gpus=made_for)
    return Offer(
        id=f"{tag}-{image.arch}",
        tag=tag,
        framework=framework,
        version=version,
        cuda=cuda,
        cudnn=cudnn and series(cudnn),
        python=python and series(python),
        arch=image.arch,
        image=f"{repository}:{tag}",
        locked=True,
        needs=needs_of(query, image.evidence.measured if image.evidence else {}),
        levels=levels,
        digest=image.digest,
        size=image.size,
        compression=image.compression,
        created=image.created or None,
    )
