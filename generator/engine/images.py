"""Images in the engine's store."""

from collections.abc import Iterator
from typing import IO, Any

from generator.core.errors import FactoryError, InputError, MachineError
from generator.core.progress import step
from generator.engine.client import Engine, refusal
from generator.oci.archive import Archive
from generator.oci.image import Image
from generator.oci.reference import Reference

_CHUNK = 1 << 20


def inspect(engine: Engine, reference: str) -> Image | None:
    """The engine's image of this name; None when it has none."""
    from docker.errors import NotFound

    with engine.doing(f"inspect {reference}"):
        try:
            data = engine.api.inspect_image(reference)
        except NotFound:
            return None
    document = {
        "os": data.get("Os"),
        "architecture": data.get("Architecture"),
        "created": data.get("Created"),
        "config": data.get("Config"),
        "rootfs": {"diff_ids": data.get("RootFS", {}).get("Layers")},
    }
    # By id: a build may move the name meanwhile, and a name without a tag would save the whole repository.
    source = Archive(lambda: save(engine, data["Id"]))
    return Image(data["Id"], document, source, repo_digests=tuple(data.get("RepoDigests") or ()))


def pull(engine: Engine, reference: str, arch: str | None = None) -> Image:
    """Pulls an image, for `arch` or else for the engine's own platform."""
    name = Reference.parse(reference)
    repository, tag = str(Reference(name.host, name.name)), name.target
    job = f"pull {reference}"
    try:
        with engine.doing(job):
            platform = arch and f"linux/{arch}"
            for event in engine.api.pull(repository, tag or "latest", stream=True, decode=True, platform=platform):
                if reason := stream_error(event):
                    raise refusal(job, reason)
    except FactoryError as error:
        raise MachineError(error.message, error.remedy or "Check the name, the network and `docker login`.") from error
    if image := inspect(engine, reference):
        return image
    raise MachineError(f"{reference} was pulled, but the engine does not list it.")


def local_or_pulled(engine: Engine, reference: str) -> Image:
    """The engine's image of this name, pulled if need be. A malformed name is an InputError."""
    if image := inspect(engine, str(Reference.parse(reference))):
        return image
    with step(f"Pulling {reference}"):
        return pull(engine, reference)


def local(engine: Engine, text: str) -> Image | None:
    """Like `inspect`, for a word that may be no image's name at all."""
    try:
        return inspect(engine, str(Reference.parse(text)))
    except InputError:
        return None


def save(engine: Engine, reference: str) -> Iterator[bytes]:
    """The `docker save` archive, as a stream."""
    with engine.doing(f"read {reference}"):
        yield from engine.api.get_image(reference, chunk_size=_CHUNK)


def load(engine: Engine, archive: IO[bytes]) -> None:
    """Takes in a `docker save` archive."""
    with engine.doing("load an image"):
        for event in engine.api.load_image(archive):
            if reason := stream_error(event):
                raise refusal("load an image", reason)


def remove(engine: Engine, reference: str) -> None:
    """Takes the name away, and the layers that nothing else uses. A missing image is no error."""
    from docker.errors import NotFound

    with engine.doing(f"remove {reference}"):
        try:
            engine.api.remove_image(reference)
        except NotFound:
            return


def stream_error(event: dict[str, Any]) -> str | None:
    """The failure that an event of a build, pull, push or load carries, after the HTTP status said 200."""
    message: str | None = (event.get("errorDetail") or {}).get("message") or event.get("error")
    return message


def remote_digest(engine: Engine, reference: str) -> str:
    """What a tag points at in its registry now. The engine asks, so its mirrors and logins apply."""
    with engine.doing(f"look up {reference}"):
        digest: str = engine.api.inspect_distribution(reference)["Descriptor"]["digest"]
    return digest
