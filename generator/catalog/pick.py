"""The answer to `pick`: the images that run on a machine, and in words what there is to know about the rest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from generator.catalog.index import Offer
from generator.catalog.remedies import what_would_fit
from generator.core.findings import Finding, by_severity
from generator.core.platform import NO_CUDA
from generator.core.versions import numbers
from generator.cuda.code import dotted
from generator.hardware.fit import NO_CODE, OLD_CPU, OLD_DRIVER, Fit, cautions, fit
from generator.hardware.gpus import Gpu, generation_after
from generator.hardware.machine import Machine
from generator.solver.builds import title


@dataclass(frozen=True)
class Picked:
    #: Best first.
    fitting: tuple[tuple[Offer, Fit], ...]
    #: Holds an error exactly when nothing fits.
    findings: tuple[Finding, ...]


def pick(offers: Sequence[Offer], machine: Machine, framework: str | None = None) -> Picked:
    """`offers` are in order of preference."""
    verdicts = rank(offers, machine, framework)
    fitting = tuple(pair for pair in verdicts if pair[1].obstacle is None)
    findings = list(cautions(machine, machine.arch))
    passed_over = list(_passed_over(offers, verdicts, machine))
    if fitting:
        findings += _caveats(*fitting[0], machine)
    else:
        findings.append(_nothing_fits(offers, verdicts, machine, framework))
    return Picked(fitting, tuple(by_severity([*findings, *passed_over])))


def rank(offers: Iterable[Offer], machine: Machine, framework: str | None) -> list[tuple[Offer, Fit]]:
    """The images of the machine's kind, ruled out or not. Machine code comes first; the given order does the rest."""
    of_its_kind = (each for each in offers if each.arch == machine.arch and (each.cuda != NO_CUDA) == machine.has_gpu)
    fits = [(offer, fit(offer.requirements, machine)) for offer in of_its_kind if framework in (None, offer.framework)]
    return sorted(fits, key=lambda pair: bool(pair[1].by_ptx))


def _passed_over(offers: Sequence[Offer], verdicts: Sequence[tuple[Offer, Fit]], machine: Machine) -> Iterator[Finding]:
    """For each framework, the images that would have been preferred to its best."""
    by_id = {offer.id: verdict for offer, verdict in verdicts}
    best = {offer.framework: offer for offer, verdict in reversed(verdicts) if verdict.obstacle is None}
    reached = set()
    for offer in offers:
        if best.get(offer.framework) is offer:
            reached.add(offer.framework)
        elif offer.id in by_id and offer.framework not in reached:
            verdict = by_id[offer.id]
            message = f"{offer.id} {_reason(offer, verdict, machine)}."
            yield Finding(verdict.obstacle or NO_CODE, "info", message, details={"image": offer.id})


def _reason(offer: Offer, verdict: Fit, machine: Machine) -> str:
    if verdict.obstacle == NO_CODE:
        return f"has no code for {_listed(verdict.unserved)}{_reach(offer, verdict.unserved)}"
    if verdict.obstacle == OLD_CPU:
        return f"needs {', '.join(verdict.lacking).upper()}, which the {machine.cpu and machine.cpu.name} CPU lacks"
    if verdict.obstacle == OLD_DRIVER:
        purpose = f", to compile its PTX for {_listed(verdict.by_ptx)}" if verdict.by_ptx else ""
        return f"needs driver {verdict.driver} or later{purpose}"
    return f"reaches {_listed(verdict.by_ptx)} only through PTX"


def _listed(gpus: Sequence[Gpu]) -> str:
    return " and ".join(map(str, gpus))


def _reach(offer: Offer, unserved: Sequence[Gpu]) -> str:
    """Where the image's support ends, on the side of these GPUs."""
    served = sorted(offer.requirements.gpus)
    if served and any(gpu.capability < served[0] for gpu in unserved):
        return f": it starts at compute capability {dotted(served[0])}"
    if served and any(gpu.capability > served[-1] for gpu in unserved):
        later = generation_after(served[-1])
        return f": it ends at compute capability {dotted(served[-1])}" + (
            f", with nothing for {later} or later" if later else ""
        )
    return ""


def _caveats(offer: Offer, verdict: Fit, machine: Machine) -> Iterator[Finding]:
    """What may still go wrong with the best image."""
    about = {"image": offer.id}
    yield from (finding.about(**about) for finding in verdict.findings)
    if machine.any_gpu:
        yield Finding(NO_CODE, "warning", "No GPU was named, so none was checked.", "Name it with --gpu.")
    if offer.digest and offer.cuda != NO_CUDA and offer.levels.get("gpu") != "passed":
        yield Finding("gpu-untested", "warning", f"{offer.id} has not been tested on a GPU.", details=about)
    if offer.compression == "zstd":
        message = f"{offer.id} has zstd layers, which need Docker 23 or later."
        yield Finding("zstd-layers", "warning", message, details=about)
    if not offer.locked:
        message = f"{offer.id} is not locked, so this goes by the versions that `lock` is expected to choose."
        yield Finding("not-locked", "warning", message, "Run `lock`, then `pick` again.", about)


def _nothing_fits(
    offers: Sequence[Offer], verdicts: Sequence[tuple[Offer, Fit]], machine: Machine, framework: str | None
) -> Finding:
    kind = f"{title(framework)} image" if framework else "image"
    remedy = what_would_fit(verdicts, machine, framework)
    if verdicts:
        # The obstacle that is easiest to remove speaks for all.
        ease = (OLD_DRIVER, OLD_CPU, NO_CODE)
        offer, verdict = min(
            verdicts,
            key=lambda pair: (
                ease.index(pair[1].obstacle or ""),
                numbers(pair[1].driver or "") if pair[1].obstacle == OLD_DRIVER else (),
            ),
        )
        message = f"No {kind} runs on this machine. The nearest, {offer.id}, {_reason(offer, verdict, machine)}."
        return Finding(verdict.obstacle or NO_CODE, "error", message, remedy)
    named = [offer for offer in offers if framework in (None, offer.framework)]
    if not named:
        return Finding("no-image", "error", f"There is no {kind} to pick from.", remedy)
    if all(offer.arch != machine.arch for offer in named):
        return Finding("wrong-platform", "error", f"There is no {kind} for {machine.arch}.", remedy)
    if machine.has_gpu:
        return Finding("cpu-only-build", "error", f"Every {kind} for {machine.arch} is for the CPU alone.", remedy)
    return Finding("no-image", "error", f"This machine has no GPU, and every {kind} for it is made for one.", remedy)
