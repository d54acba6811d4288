"""Which image `run` starts."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from generator.catalog.from_matrix import matrix_offers
from generator.catalog.pick import rank
from generator.core import labels
from generator.core.errors import FactoryError, InputError
from generator.core.platform import NO_CUDA
from generator.core.progress import say
from generator.engine import Engine, containers, images
from generator.hardware.host import read_host
from generator.hardware.machine import Machine
from generator.lock.project import LOCAL_REPOSITORY, Project, Target
from generator.matrix.spec import WORKSPACE
from generator.oci.reference import Reference, names_an_image
from generator.run.launch import Layout


def find_image(
    matrix: Path, select: str | None, engine: Engine | None, *, must_exist: bool
) -> tuple[str, bool, Layout]:
    """The reference to run, whether it can use a GPU, and its layout. Only one known to be for the CPU uses no GPU."""
    layout = Layout()
    if select and names_an_image(select):
        reference, uses_gpu = str(Reference.parse(select)), "-cpu-py" not in select
    else:
        try:
            project = Project.load(matrix)
            target = _choose(project, project.select([select] if select else None), engine)
            reference, uses_gpu = target.reference, target.cuda != NO_CUDA
            paths = [*(copy.target for copy in target.spec.copy), *(file.to for file in target.spec.downloads)]
            copied = any(f"{path}/".startswith(f"{WORKSPACE}/") for path in paths)
            layout = Layout.of(target.spec.workdir, workspace_taken=copied)
        except InputError:
            # A bare name is never pulled: a slip of the finger would run a stranger's image.
            if not (select and engine and images.local(engine, select)):
                raise
            reference, uses_gpu = select, True
    found = images.local(engine, reference) if engine else None
    if engine and must_exist and not found and not reference.startswith(f"{LOCAL_REPOSITORY}:"):
        with suppress(FactoryError):  # The docker program tries again, and says why it cannot.
            found = images.local_or_pulled(engine, reference)
    if must_exist and not found and reference.startswith(f"{LOCAL_REPOSITORY}:"):
        raise InputError(f"{reference} is not built.", f"Run `build {reference.partition(':')[2]}` first.")
    if engine and found and labels.ID in found.labels:
        taken = containers.holds_files(engine, found, WORKSPACE)
        layout = Layout.of(found.config.get("WorkingDir"), workspace_taken=taken)
    return reference, found.has_cuda if found and labels.CUDA in found.labels else uses_gpu, layout


def _choose(project: Project, candidates: list[Target], engine: Engine | None) -> Target:
    """Of several images the one that `pick` would name for this host; between frameworks, only the user can choose."""
    if len(candidates) == 1:
        return candidates[0]
    machine = Machine.detected(read_host())
    machine = replace(machine, arch=engine.facts.arch) if engine else machine
    offers, _ = matrix_offers(replace(project, images=tuple(candidates)), machine.gpus)
    fitting = [offer.id for offer, verdict in rank(offers, machine, None) if verdict.obstacle is None]
    suited = [each for each in candidates if each.spec.arch == machine.arch] or candidates
    suited = [each for each in suited if engine and images.local(engine, each.reference)] or suited
    suited = [each for each in suited if each.id in fitting] or suited
    if len({target.name for target in suited}) > 1:
        ids = "".join(f"\n  {target.id}" for target in suited)
        raise InputError(f"Several images could be meant:{ids}", "Name one of them, or its framework.")
    best_first = [*fitting, *(offer.id for offer in offers), *(target.id for target in suited)]
    best = min(suited, key=lambda target: best_first.index(target.id))
    say(f"Chose {best.id} of {len(candidates)} images.")
    return best
