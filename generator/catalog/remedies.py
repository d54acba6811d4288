"""What would run on a machine that no image suits."""

import json
from collections.abc import Sequence
from dataclasses import replace

from generator.catalog.index import Offer
from generator.catalog.needs import needs_of
from generator.components import frameworks
from generator.core.platform import ARCHES, NO_CUDA
from generator.core.versions import numbers, older
from generator.cuda.code import dotted
from generator.cuda.releases import paired_driver
from generator.hardware.fit import OLD_DRIVER, Fit, fit
from generator.hardware.machine import Machine
from generator.solver.builds import title
from generator.solver.options import options
from generator.solver.query import Query

#: The newest Python that a framework allows is often one that its dependencies have no wheels for yet.
_USUAL_PYTHON_MINOR = 12


def what_would_fit(verdicts: Sequence[tuple[Offer, Fit]], machine: Machine, framework: str | None) -> str:
    """The oldest driver that would do, and a matrix entry that needs no change to the machine."""
    ways = []
    if waiting := [(verdict.driver or "", offer) for offer, verdict in verdicts if verdict.obstacle == OLD_DRIVER]:
        driver, offer = min(waiting, key=lambda pair: numbers(pair[0]))
        ways.append(f"Upgrade the driver to {driver} or later, and {offer.id} runs.")
    names = (framework,) if framework else frameworks()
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
    gpus = tuple(dict.fromkeys(dotted(gpu.capability) for gpu in machine.gpus))
    cuda = None if machine.has_gpu else NO_CUDA
    for option in options(Query(framework, cuda=cuda, arch=machine.arch, machine=replace(machine, cpu=None))):
        if option.default_index != default_index or (NO_CUDA in option.cuda) == machine.has_gpu:
            continue
        # A release that the driver knows in full is safer than one that it runs by minor-version compatibility.
        release = next(
            (c for c in option.cuda if not older(machine.driver or "", paired_driver(c) or "")), option.cuda[0]
        )
        query = Query(framework, option.version, release, arch=machine.arch, machine=machine)
        if fit(needs_of(query, {}, machine.gpus), machine).obstacle is None:
            python = min(option.pythons, key=lambda python: abs(numbers(python)[1] - _USUAL_PYTHON_MINOR))
            keys = {"version": option.version, "cuda": release, "python": python, "gpus": gpus}
            members = [f"{key}: {json.dumps(value)}" for key, value in keys.items() if value]
            return "{" + ", ".join([f"framework: {framework}", *members, f"arch: {machine.arch}"]) + "}"
    return None
