"""What would run on a machine that no image suits."""

import json
from collections.abc import Sequence

from generator.catalog.index import Offer
from generator.catalog.machine import Machine
from generator.catalog.needs import needs_of
from generator.catalog.rules import Verdict, judge
from generator.core.versions import numbers, older
from generator.cuda.code import dotted
from generator.matrix.spec import ARCHES, FRAMEWORKS, NO_CUDA
from generator.solver import Query, fits, paired_driver
from generator.solver.builds import title
from generator.solver.hardware_rules import OLD_DRIVER

#: The newest Python that a framework allows is often one that its dependencies have no wheels for yet.
_USUAL_PYTHON_MINOR = 12


def what_would_fit(verdicts: Sequence[tuple[Offer, Verdict]], machine: Machine, framework: str | None) -> str:
    """The oldest driver that would do, and a matrix entry that needs no change to the machine."""
    ways = []
    if waiting := [(verdict.driver or "", offer) for offer, verdict in verdicts if verdict.obstacle == OLD_DRIVER]:
        driver, offer = min(waiting, key=lambda pair: numbers(pair[0]))
        ways.append(f"Upgrade the driver to {driver} or later, and {offer.id} runs.")
    names = (framework,) if framework else FRAMEWORKS
    attempts = (
        (entry, how)
        for default_index, how in ((True, "and build it"), (False, "with its vendor's own index under `indexes`"))
        for name in names
        if (entry := _entry(name, machine, default_index))
    )
    if found := next(attempts, None):
        ways.append(f"{'Or add' if ways else 'Add'} this entry to images.yaml, {found[1]}:\n  - {found[0]}")
    elif not ways:
        subject = title(framework) if framework else "any framework"
        ways.append(f"The tables hold no release of {subject} that can be built for this machine.")
    if not machine.has_gpu:
        ways.append("To pick for a machine with a GPU, name it with --gpu.")
    return "\n".join(ways)


def _entry(framework: str, machine: Machine, default_index: bool) -> str | None:
    if machine.arch not in ARCHES:
        return None
    gpus = tuple(dict.fromkeys(dotted(gpu.capability) for gpu in machine.gpus or ()))
    cuda = None if machine.has_gpu else NO_CUDA
    for fit in fits(Query(framework, cuda=cuda, arch=machine.arch, gpus=gpus, driver=machine.driver)):
        if fit.default_index != default_index or (NO_CUDA in fit.cuda) == machine.has_gpu:
            continue
        # A release that the driver knows in full is safer than one that it runs by minor-version compatibility.
        release = next((c for c in fit.cuda if not older(machine.driver or "", paired_driver(c) or "")), fit.cuda[0])
        query = Query(framework, fit.version, release, arch=machine.arch, gpus=gpus)
        if judge(needs_of(query, {}, machine.gpus or ()), machine).obstacle is None:
            python = min(fit.pythons, key=lambda python: abs(numbers(python)[1] - _USUAL_PYTHON_MINOR))
            keys = {"version": fit.version, "cuda": release, "python": python, "gpus": gpus}
            members = [f"{key}: {json.dumps(value)}" for key, value in keys.items() if value]
            return "{" + ", ".join([f"framework: {framework}", *members, f"arch: {machine.arch}"]) + "}"
    return None
