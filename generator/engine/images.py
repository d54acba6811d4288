"""Images in the engine's store."""

from collections.abc import Iterator
from typing import IO, Any

from generator.core.errors import FactoryError, MachineError
from generator.engine.client import Engine, refusal
from generator.engine.model import ImageInfo

_CHUNK = 1 << 20


def inspect(engine: Engine, reference: str) -> ImageInfo | None:
    """None when the engine has no such image."""
    from docker.errors import NotFound

    with engine.doing(f"inspect {reference}"):
        try:
            data = engine.api.inspect_image(reference)
        except NotFound:
            return None
    return ImageInfo(
        id=data["Id"],
        os=data.get("Os", ""),
        arch=data.get("Architecture", ""),
        size=data.get("Size", 0),
        created=data.get("Created", ""),
        diff_ids=tuple(data.get("RootFS", {}).get("Layers") or ()),
        config=data.get("Config") or {},
        tags=tuple(data.get("RepoTags") or ()),
        repo_digests=tuple(data.get("RepoDigests") or ()),
    )


def pull(engine: Engine, reference: str, arch: str | None = None) -> ImageInfo:
    from docker.utils import parse_repository_tag

    repository, tag = parse_repository_tag(reference)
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


def full_name(reference: str) -> str:
    """With the registry and the tag that Docker assumes: `debian` is `docker.io/debian:latest`."""
    from docker.auth import resolve_repository_name
    from docker.utils import parse_repository_tag

    repository, version = parse_repository_tag(reference)
    return "/".join(resolve_repository_name(repository)) + (
        reference.removeprefix(repository) if version else ":latest"
    )


def local_or_pulled(engine: Engine, reference: str) -> ImageInfo:
    return inspect(engine, reference) or pull(engine, reference)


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
