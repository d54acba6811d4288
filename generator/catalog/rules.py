"""Which images run on a machine, best first. page/rules.js does the same in a browser."""

from collections.abc import Iterable
from dataclasses import dataclass

from generator.catalog.index import Needs, Offer
from generator.catalog.machine import Machine
from generator.core.versions import numbers, older
from generator.cuda.code import dotted
from generator.matrix.spec import FRAMEWORKS, NO_CUDA
from generator.solver import Gpu
from generator.solver.hardware_rules import NO_CODE, OLD_DRIVER

OLD_CPU = "illegal-instruction"


@dataclass(frozen=True)
class Verdict:
    """What an image's needs mean for one machine."""

    #: The finding code of what rules the image out. A driver is named only where a newer one would be enough.
    obstacle: str | None
    #: The oldest driver that serves all of the machine's GPUs.
    driver: str | None
    unserved: tuple[Gpu, ...]
    by_ptx: tuple[Gpu, ...]
    lacking: tuple[str, ...]


def judge(needs: Needs, machine: Machine) -> Verdict:
    support = {gpu: needs.gpus.get(dotted(gpu.capability)) for gpu in machine.gpus or ()}
    unserved = tuple(gpu for gpu, found in support.items() if not found)
    by_ptx = tuple(gpu for gpu, found in support.items() if found and found.code == "ptx")
    floors = [found.driver for found in support.values() if found and found.driver]
    driver = max(floors, key=numbers, default=needs.driver)
    known = machine.cpu_features
    lacking = () if known is None else tuple(feature for feature in needs.cpu_features if feature not in known)
    too_old = machine.driver and driver and older(machine.driver, driver)
    obstacle = NO_CODE if unserved else OLD_CPU if lacking else OLD_DRIVER if too_old else None
    return Verdict(obstacle, driver, unserved, by_ptx, lacking)


def rank(offers: Iterable[Offer], machine: Machine, framework: str | None) -> list[tuple[Offer, Verdict]]:
    """The images of the machine's kind, ruled out or not. Machine code comes first; the given order does the rest."""
    verdicts = [
        (offer, judge(offer.needs, machine))
        for offer in offers
        if offer.arch == machine.arch
        and (offer.cuda != NO_CUDA) == machine.has_gpu
        and framework in (None, offer.framework)
    ]
    return sorted(verdicts, key=lambda pair: bool(pair[1].by_ptx))


def by_preference(offers: Iterable[Offer]) -> tuple[Offer, ...]:
    """By framework; then the newest version, CUDA and cuDNN; then what passed on a GPU; then the plainest tag."""

    def newest(version: str | None) -> tuple[int, ...]:
        # A version left open will be locked to the newest.
        return () if version is None else tuple(-part for part in (*numbers(version), 0, 0, 0, 0)[:4])

    return tuple(
        sorted(
            offers,
            key=lambda offer: (
                (*FRAMEWORKS, offer.framework).index(offer.framework),
                *map(newest, (offer.version, offer.cuda, offer.cudnn)),
                offer.levels.get("gpu") != "passed",
                newest(offer.python),
                len(offer.id),
                offer.id,
            ),
        )
    )
