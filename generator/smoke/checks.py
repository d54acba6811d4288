"""Judges an entry's `checks`, and the start of its service."""

import re
import shlex
from dataclasses import replace

from generator.core.findings import Finding
from generator.matrix.spec import Check
from generator.smoke.bundle import StepOutput
from generator.smoke.imports import needs_driver
from generator.smoke.results import LevelResult
from generator.smoke.terms import fingerprint
from generator.smoke.too_new import remedy_for_lost_name
from generator.smoke.verdict import TAIL_CHARACTERS, known_cause
from generator.smoke.workload import Workload

#: The checks of an image's own command, each with what its pass means.
SERVICE_CHECKS = {
    "healthcheck": "became healthy",
    "ports": "listened on its port",
    "command": "started, and did not fail",
}
_BROKEN_CODE = re.compile(r"(?m)^(ModuleNotFound|Import|Syntax|Indentation)Error|can't open file|No module named")
_REMEDY = "Correct the image or the check. It has no network, so put what it fetches under `models` or `downloads`."
#: How huggingface_hub and transformers end when a model is neither in their cache nor within reach.
_WANTS_A_MODEL = re.compile(r"LocalEntryNotFoundError|OfflineModeIsEnabled|couldn't find (it|them) in the cached files")


def judge_check(run: StepOutput, check: Check) -> LevelResult:
    result = LevelResult("passed", seconds=run.seconds, checks={check.name: fingerprint(check)})
    if run.status == 0:
        return result
    ending = f"was killed after {run.seconds:.0f} s" if run.status is None else _ending(run)
    message = f"The check {check.name} failed: `{shlex.join(check.run)}` {ending}."
    remedy = "If it is only slow, raise its `timeout`." if run.status is None else _REMEDY
    remedy = remedy_for_lost_name(run.stderr) or remedy
    return result.with_findings([_failed(check.name, message, remedy, run.stdout, run.stderr)])


def judge_service(run: StepOutput, workload: Workload, *, gpu_follows: bool) -> LevelResult:
    """The image's own command must do what the step's name asks: one of SERVICE_CHECKS."""
    result, output = LevelResult("passed", seconds=run.seconds), run.stdout + run.stderr
    if run.healthy or (run.name == "command" and run.status in (None, 0)):
        return replace(result, facts={"checks": [run.name]})
    if gpu_follows and run.status and needs_driver(output):
        return replace(result, facts={"not_run": {run.name: "the service needs a GPU's driver"}})
    could_start = run.status is not None and run.status < 126 and not _BROKEN_CODE.search(output)
    if workload.awaits_arguments and run.name == "command" and could_start:
        return replace(result, facts={"not_run": {run.name: "the entrypoint started, and awaits its arguments"}})
    finding = _failed(run.name, *_service_failure(run, workload), run.health_output, run.stdout, run.stderr)
    return result.with_findings([finding.about(path=workload.service[0])])


def _service_failure(run: StepOutput, workload: Workload) -> tuple[str, str]:
    """Gives the message and the remedy."""
    remedy = "It is started with no network but its own loopback. If it is only slow, raise --timeout."
    if run.status == 127:
        remedy = "The image lacks a program that it starts. Add that to the entry's `packages` or `apt`."
    elif run.status is not None:
        remedy = "Correct the image or the command. It is started with no network but its own loopback, and no volumes."
    remedy = remedy_for_lost_name(run.stderr) or remedy
    if _WANTS_A_MODEL.search(run.stderr):
        remedy = "It fetches a model, and is started with no network. Name that model under `models` in the entry."
    if run.name == "command":
        return f"The command `{shlex.join(workload.service)}` {_ending(run)} at once.", remedy
    port = f"listened on port {' or '.join(workload.ports)}"
    if run.status is None:
        goal = "become healthy" if run.name == "healthcheck" else port
        return f"The service had not {goal} after {run.seconds:.0f} s.", remedy
    return f"The service {_ending(run)} before it {'became healthy' if run.name == 'healthcheck' else port}.", remedy


def _ending(run: StepOutput) -> str:
    return "ran out of memory" if run.out_of_memory else f"ended with status {run.status}"


def _failed(name: str, message: str, remedy: str, *streams: str) -> Finding:
    """Where `explain` knows the cause, that is added, and its remedy is taken."""
    output = "\n".join(filter(None, (stream[-TAIL_CHARACTERS:].strip() for stream in streams)))
    details = {"check": name, "output": output}
    if cause := known_cause(output):
        message, remedy = f"{message} {cause.message}", cause.remedy or remedy
        details["cause"] = cause.code
    return Finding("check-failed", "error", message, remedy, details)
