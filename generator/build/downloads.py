"""An entry's `downloads`. Each is checked in a discarded stage, so that its URL stays out of the image."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from generator.build.sources import FETCHED
from generator.components.steps import Copy, CopyOwn, Run, Stage, Step
from generator.lock.downloads import download
from generator.matrix.spec import Download, Spec


def _stage(file: Download) -> str:
    return f"download-{file.sha256[:16]}"


def stages(spec: Spec) -> Iterator[Step]:
    for name, file in {_stage(each): each for each in spec.downloads}.items():
        yield Stage("installers", name, comment="One of your downloads")
        # The host adds what it has fetched. Where nothing matches, as under `docker build`, the stage fetches it.
        yield Copy(("fetch-file", f"{FETCHED}{name}.*"), "/download/")
        yield Run((shlex.join(["/download/fetch-file", file.url, file.sha256]),))


def steps(spec: Spec) -> Iterator[Step]:
    for file in spec.downloads:
        yield CopyOwn("/download/file", file.to, _stage(file))


def fetched(spec: Spec) -> dict[str, Path]:
    """Fetches the files into the host's cache, and gives each by its name among the image's files."""
    return {f"{FETCHED}{_stage(file)}.bin": download(file.url, file.sha256, spec.indexes) for file in spec.downloads}
