"""From how a probe ended to the result of its level."""

import signal
from dataclasses import replace

from generator.core.findings import Finding
from generator.cuda.libraries import DRIVER, family
from generator.diagnose.explain import POSSIBLE, explain_text
from generator.engine import RunResult
from generator.verify.evidence import LevelResult
from generator.verify.starvation import Usage
from generator.verify.transcript import Transcript

_TAIL_CHARACTERS = 8000
_SIGNALS = {128 + number: number.name for number in signal.Signals}

_REMEDIES = {
    "illegal-instruction": "Use a build of that library for older CPUs, or name a newer `cpu` in the entry.",
    "hang": "If the machine is only slow, raise --timeout.",
    "cpu-fallback": "`audit` shows which CUDA libraries the framework cannot find.",
    "gpu-not-exposed": "`doctor` checks the driver and the container toolkit.",
}


def judge(run: RunResult) -> LevelResult:
    """Passed takes all three: the probe finished, it reported no failure, and the process exited with status 0."""
    told = Transcript.read(run.stdout)
    skipped = {check: reason for check, reason in told.not_run.items() if check}
    if isinstance(loaded := told.facts.get("libraries"), list):
        told.facts["libraries"] = [path for path in map(str, loaded) if family(path) or DRIVER.search(path)]
    facts = told.facts | {"checks": told.passed, "not_run": skipped}
    if reason := _starved(run, told):
        finding = Finding(
            "cannot-probe", "error", reason, "Test again when the machine is less busy, or raise --timeout."
        )
        return LevelResult("not-run", reason, (finding,), facts, run.seconds)
    if fault := _fault(run, told):
        code, message = fault
        finding = Finding(code, "error", message.rstrip(". \n") + ".", _REMEDIES.get(code, ""), {"output": _tail(run)})
        return LevelResult("failed", findings=(finding,), facts=facts, seconds=run.seconds)
    if None in told.not_run:
        return LevelResult("not-run", told.not_run[None], facts=facts, seconds=run.seconds)
    level = LevelResult("passed", facts=facts, seconds=run.seconds)
    if level.convolved:
        return level
    why = skipped.get("convolution") or next(iter(skipped.values()), "The probe has none")
    return replace(level, reason=f"No convolution ran: {why.rstrip('.')}.")


def _starved(run: RunResult, told: Transcript) -> str | None:
    """Why a missed deadline says nothing about the image, if that is so."""
    if run.status is not None or told.failure:
        return None
    if not told.samples:
        unstarted = f"The probe had not started after {run.seconds:.0f} s, as happens when it is starved of CPU."
        return None if told.started else unstarted
    usage = Usage.of(told.samples, run.seconds)
    if not usage.starved:
        return None
    return (
        f"The probe was starved of CPU: in {run.seconds:.0f} s it ran for {usage.cpu_seconds:.1f} s, "
        f"and waited {usage.waited_seconds:.1f} s for a CPU."
    )


def _fault(run: RunResult, told: Transcript) -> tuple[str, str] | None:
    if told.check:
        where = f"in `{told.check}`"
    elif told.finished:
        where = "at exit, after correct results"
    else:
        where = f"after `{told.passed[-1]}`" if told.passed else "before its first check"

    if told.failure:
        code, message = told.failure
        cause = _cause(message) if code == "probe-failed" else None
        return cause.code if cause else code, f"The probe failed {where}: {message}"
    if run.status is None:
        return "hang", f"The probe hung {where}, and was killed after {run.seconds:.0f} s"
    if run.status == 0:
        return None if told.finished else ("crash", f"The probe stopped {where}, though with status 0")
    if run.out_of_memory:
        return "out-of-memory", f"The probe ran out of memory {where}"

    ending = f"died of {_SIGNALS[run.status]}" if run.status in _SIGNALS else f"ended with status {run.status}"
    instruction = told.facts.get("illegal_instruction")
    instruction = instruction if isinstance(instruction, dict) else {}
    library = f" in {instruction['library']}" if instruction.get("library") else ""
    if run.status == 128 + signal.SIGILL:
        if not instruction.get("trap"):
            return "illegal-instruction", f"The probe died {where}: this CPU lacks an instruction{library}"
        ending = f"hit a deliberate trap{library}"
    if told.finished:
        return "crash-on-exit", f"The probe {ending} {where}"
    if cause := _cause(_tail(run)):
        return cause.code, f"The probe {ending} {where}: {cause.details['line']}"
    last_line = "" if told.started else _tail(run).rpartition("\n")[2].strip()[:500]
    return "crash", f"The probe {ending} {where}" + (f": {last_line}" if last_line else "")


def _cause(text: str) -> Finding | None:
    """What `explain` makes of a failure that the probe could not name, where it is sure."""
    errors = [finding for finding in explain_text(text) if finding.severity == "error"]
    return errors[0] if errors and not errors[0].message.startswith(POSSIBLE) else None


def _tail(run: RunResult) -> str:
    return run.stderr[-_TAIL_CHARACTERS:].strip()
