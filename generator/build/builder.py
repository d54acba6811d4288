"""Builds one image from its rendered files."""

import os
import re
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from generator.build import bases, context, settings
from generator.build.render import Files, folder_in_context
from generator.core import labels, progress
from generator.core.errors import FactoryError, MachineError
from generator.core.files import state_dir
from generator.core.retrying import TransientError, is_transient, with_retries
from generator.engine import Engine, images, platforms
from generator.engine.builds import BuildFailed, BuildRequest, build_classic, build_with_buildx
from generator.lock.project import Image

_STEP = re.compile(r"Step \d+/\d+ : .*|#\d+ \[.*\d+/\d+\] .*")
#: The classic builder says when a step misses its cache; BuildKit only names each step.
_RUN_BEGINS = re.compile(r" ---> Running in|#\d+ \[.*\d+/\d+\] RUN")
#: Left to the full log: the builder's own remarks, and the frames of an installer's traceback.
_NOISE = re.compile(r' ---> |Removing intermediate|(#\d+ [\d.]+ )?(Traceback \(most|  File "|\s+[~^]+$)')
_SHOWN_LINES = 20


class Builder(StrEnum):
    SDK = "sdk"
    BUILDX = "buildx"


@dataclass(frozen=True)
class Job:
    image: Image
    files: Files
    #: The matrix file's folder.
    home: Path
    builder: Builder = Builder.SDK
    use_cache: bool = True

    def gather(self) -> context.Context:
        return context.gather(self.image, self.files, self.home)

    def is_built(self, engine: Engine) -> bool:
        built = images.inspect(engine, self.image.reference)
        if not (self.use_cache and built and built.labels.get(labels.SOURCE) == context.checksum(self.gather())):
            return False
        # A base of the user's own can change under its name.
        assert self.image.lock is not None
        base = images.inspect(engine, bases.pinned(self.image.lock.base)) if self.image.spec.base else None
        return base is None or base.arch != built.arch or built.diff_ids[: len(base.diff_ids)] == base.diff_ids


def build(engine: Engine, job: Job, on_step: Callable[[str], None] = lambda _: None) -> None:
    """`on_step` hears of each instruction as it starts."""
    image = job.image
    assert image.lock is not None
    platforms.require(engine, image.spec.arch)
    base = bases.obtain(engine, image.lock.base, image.spec.arch)
    run = build_classic if job.builder is Builder.SDK else build_with_buildx
    with tempfile.TemporaryFile() as archive, progress.step(f"Building {image.id}"):
        checksum = context.pack(job.gather(), archive)
        request = BuildRequest(
            context=archive,
            dockerfile=folder_in_context(image) + "Dockerfile",
            tag=image.reference,
            arch=image.spec.arch,
            arguments={"BASE": base.reference} | settings.host_arguments(image.spec.indexes),
            labels=_build_labels(base) | {labels.SOURCE: checksum},
            host_network=not engine.facts.has_bridge or settings.uses_loopback(image.spec.indexes),
            use_cache=job.use_cache,
        )

        def attempt() -> None:
            archive.seek(0)
            archive.flush()  # A seek within Python's buffer does not move the descriptor, which buildx reads.
            _follow(image, run(engine, request), on_step)

        with_retries(attempt)
    if not images.inspect(engine, image.reference):
        raise MachineError(f"The engine ended the build of {image.id} with no image.", "Run this again.")


def _build_labels(base: bases.LocalBase) -> dict[str, str]:
    """No time or commit: labels are part of the evidence key, and a rebuild of the same layers should keep it."""
    server, repository = os.environ.get("GITHUB_SERVER_URL"), os.environ.get("GITHUB_REPOSITORY")
    values = {
        labels.BASE_ORIGIN: base.origin,
        "org.opencontainers.image.base.digest": base.digest,
        "org.opencontainers.image.source": server and repository and f"{server}/{repository}",
    }
    return {name: value for name, value in values.items() if value}


def _lines(chunks: Iterable[str]) -> Iterator[str]:
    rest = ""
    for chunk in chunks:
        *lines, rest = (rest + progress.printable(chunk)).split("\n")
        yield from lines
    yield rest


def _follow(image: Image, chunks: Iterable[str], on_step: Callable[[str], None]) -> None:
    log_path = state_dir("logs") / f"{image.id}.log"
    step, ending = "the start", deque[str](maxlen=_SHOWN_LINES)
    with log_path.open("w", buffering=1, encoding="utf-8") as log:
        try:
            for line in _lines(chunks):
                log.write(line + "\n")
                if _STEP.fullmatch(line):
                    step = _brief(line)
                    ending.clear()
                    on_step(line)
                elif line.strip() and not _NOISE.match(line):
                    ending.append(line[:300])
                if " RUN " in step and _RUN_BEGINS.match(line):
                    progress.say(f"  {image.id}: {step}")
        except BuildFailed as error:
            log.write(error.message + "\n")
            output = "\n".join([*ending, _brief(error.message, 300)])
            full_disk = "no space left on device" in (output + error.message).lower()
            kind = MachineError if full_disk else TransientError if is_transient(output) else FactoryError
            remedy = "The engine's disk is full; `clean` helps. " if full_disk else ""
            raise kind(f"{image.id} failed at {step}\n{output}", f"{remedy}The full log: {log_path}") from error


def _brief(line: str, width: int = 110) -> str:
    line = " ".join(re.sub(r" --hash=\S+?'", "'", line).split())
    return line if len(line) <= width else line[: width - 4] + " ..."
