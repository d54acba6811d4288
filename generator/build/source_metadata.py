"""Asks a source package's build what the package requires, in a container: the host never runs a package's code."""

import secrets
from dataclasses import replace
from pathlib import Path

from generator.build import context
from generator.build.builder import Job, build
from generator.build.plan import make_plan
from generator.core.cache import cache_entry
from generator.core.errors import MachineError
from generator.core.files import write_atomically
from generator.engine import Engine, containers, images
from generator.lock.model import Lock
from generator.lock.project import Target
from generator.matrix.spec import Spec


def describe(home: Path, spec: Spec, lock: Lock) -> str:
    """Gives the metadata of the lock's one source package. The answer is kept until the stage or its source changes."""
    own = tuple(source for source in spec.sources if source.key == lock.sources[0].origin)
    target = Target(replace(spec, name="metadata", copy=(), sources=own), lock)
    checksum = context.checksum(context.gather(make_plan(target, home, describing=True)))
    kept = cache_entry("metadata", checksum.removeprefix("sha256:"))
    if kept.exists():
        return kept.read_text()
    try:
        engine = Engine.connect()
    except MachineError as error:
        text = (
            f"{spec.origin}: a source package does not state its requirements, so its setup.py is run in a container."
        )
        raise MachineError(f"{text} {error.message}", error.remedy) from error
    target = Target(replace(target.spec, name=f"metadata-{secrets.token_hex(3)}"), lock)
    build(engine, Job(make_plan(target, home, describing=True)))
    try:
        text = containers.run(engine, containers.RunRequest(target.reference, ["cat", "/METADATA"])).stdout
    finally:
        images.remove(engine, target.reference, keep_layers=True)  # The image's own build shares them.
    write_atomically(kept, text)
    return text
