"""The answer to `pick`: the images that run on a machine, and in words what there is to know about the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from generator.catalog.index import Offer
from generator.catalog.machine import Machine
from generator.catalog.remedies import what_would_fit
from generator.catalog.rules import OLD_CPU, Verdict, rank
from generator.core.findings import Finding, by_severity
from generator.core.tables import table
from generator.core.versions import numbers
from generator.cuda.releases import toolkits
from generator.matrix.spec import NO_CUDA
from generator.solver import Gpu
from generator.solver.builds import title
from generator.solver.hardware_rules import NO_CODE, OLD_DRIVER, judge_driver, judge_host


@dataclass(frozen=True)
class Choice:
    #: Best first.
    fitting: tuple[tuple[Offer, Verdict], ...]
    #: Holds an error exactly when nothing fits.
    findings: tuple[Finding, ...]


def pick(offers: Sequence[Offer], machine: Machine, framework: str | None = None) -> Choice:
    """`offers` are in order of preference."""
    verdicts = rank(offers, machine, framework)
    fitting = tuple(pair for pair in verdicts if pair[1].obstacle is None)
    findings = [
        replace(finding, severity="warning")
        for gpu in machine.gpus or ()
        for finding in judge_host(gpu, machine.driver, machine.arch)
    ]
    passed_over = list(_passed_over(offers, verdicts, machine))
    if fitting:
        findings += _caveats(*fitting[0], machine)
    else:
        findings.append(_nothing_fits(offers, verdicts, machine, framework))
    return Choice(fitting, tuple(by_severity([*findings, *passed_over])))


def _passed_over(
    offers: Sequence[Offer], verdicts: Sequence[tuple[Offer, Verdict]], machine: Machine
) -> Iterator[Finding]:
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


def _reason(offer: Offer, verdict: Verdict, machine: Machine) -> str:
    if verdict.obstacle == NO_CODE:
        return f"has no code for {_listed(verdict.unserved)}{_reach(offer, verdict.unserved)}"
    if verdict.obstacle == OLD_CPU:
        return f"needs {', '.join(verdict.lacking).upper()}, which the {machine.cpu} CPU lacks"
    if verdict.obstacle == OLD_DRIVER:
        purpose = f", to compile its PTX for {_listed(verdict.by_ptx)}" if verdict.by_ptx else ""
        return f"needs driver {verdict.driver} or later{purpose}"
    return f"reaches {_listed(verdict.by_ptx)} only through PTX"


def _listed(gpus: Sequence[Gpu]) -> str:
    return " and ".join(map(str, gpus))


def _reach(offer: Offer, unserved: Sequence[Gpu]) -> str:
    """Where the image's support ends, on the side of these GPUs."""
    served = sorted(offer.needs.gpus, key=numbers)
    if served and any(gpu.capability < numbers(served[0]) for gpu in unserved):
        return f": it starts at compute capability {served[0]}"
    if served and any(gpu.capability > numbers(served[-1]) for gpu in unserved):
        starts = {name: numbers(spans) for name, spans in table("gpus")["generations"].items() if name.isalpha()}
        later = [name for name in sorted(starts, key=starts.__getitem__) if starts[name] > numbers(served[-1])]
        return f": it ends at compute capability {served[-1]}" + (
            f", with nothing for {later[0].title()} or later" if later else ""
        )
    return ""


def _caveats(offer: Offer, verdict: Verdict, machine: Machine) -> Iterator[Finding]:
    """What may still go wrong with the best image."""
    about = {"image": offer.id}
    if verdict.by_ptx:
        message = f"{offer.id} {_reason(offer, verdict, machine)}: the first run is slow, and some kernels may fail."
        yield Finding(NO_CODE, "warning", message, details=about)
    if machine.gpus is None:
        yield Finding(NO_CODE, "warning", "No GPU was named, so none was checked.", "Name it with --gpu.")
    if machine.driver and offer.cuda not in (None, NO_CUDA):
        for toolkit in toolkits(offer.cuda)[:1]:
            notes = judge_driver(toolkit, machine.driver)
            yield from (replace(note, details=about) for note in notes if note.severity == "warning")
    if offer.digest and offer.cuda != NO_CUDA and offer.levels.get("gpu") != "passed":
        yield Finding("gpu-untested", "warning", f"{offer.id} has not been tested on a GPU.", details=about)
    if offer.compression == "zstd":
        message = f"{offer.id} has zstd layers, which need Docker 23 or later."
        yield Finding("zstd-layers", "warning", message, details=about)
    if not offer.locked:
        message = f"{offer.id} is not locked, so this goes by the versions that `lock` is expected to choose."
        yield Finding("not-locked", "warning", message, "Run `lock`, then `pick` again.", about)


def _nothing_fits(
    offers: Sequence[Offer], verdicts: Sequence[tuple[Offer, Verdict]], machine: Machine, framework: str | None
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
