"""From how a probe ended to the result of its level."""

import re
import signal
from dataclasses import replace

from generator.core.findings import Finding
from generator.engine import RunResult
from generator.verify.evidence import LevelResult
from generator.verify.starvation import Usage
from generator.verify.transcript import Transcript

_TAIL_CHARACTERS = 8000
_SIGNALS = {128 + number: number.name for number in signal.Signals}

#: What a failure that the probe could not name comes down to. `explain` knows many more.
_CAUSES = {
    # These libraries check the CPU themselves, and refuse it before they meet the instruction.
    "illegal-instruction": r"instructions(, but these aren't available|, which your CPU)"
    r"|built with baseline optimizations|CPU does not support x86-64-v\d|CPU ISA level is lower than required",
    "gpu-arch-unsupported": r"no kernel image is available|NO_BINARY_FOR_GPU|CUDNN_STATUS_\w*ARCH_MISMATCH",
    "driver-too-old": r"driver version is insufficient|driver on your system is too old|unsupported toolchain"
    r"|unsatisfied condition: cuda",
    "out-of-memory": r"out of memory|OUT_OF_MEMORY|MemoryError",
    "numpy-abi": r"Numpy is not available|compiled using NumPy 1|numpy.dtype size changed|multiarray failed to import",
    "glibc-too-old": r"version `GLIBC_[\d.]+' not found",
    "wrong-platform": r"(?i)exec format error",
    "cudnn-missing": r"libcudnn\S*: cannot open shared object|Unable to load any of \{libcudnn",
    "cuda-library-missing": r"lib(cu(?!da\.)|nv|nccl)\S*: cannot open shared object|libdevice not found",
}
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
        return _cause(message, code) if code == "probe-failed" else code, f"The probe failed {where}: {message}"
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
    code = _cause(_tail(run), "crash")
    lines = [line for line in _tail(run).splitlines() if re.search(_CAUSES.get(code, r"\S"), line)]
    quoted = f": {lines[-1].strip()[:500]}" if lines and (code in _CAUSES or not told.started) else ""
    return code, f"The probe {ending} {where}{quoted}"


def _cause(text: str, otherwise: str) -> str:
    return next((code for code, pattern in _CAUSES.items() if re.search(pattern, text)), otherwise)


def _tail(run: RunResult) -> str:
    return run.stderr[-_TAIL_CHARACTERS:].strip()
