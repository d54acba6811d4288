"""`test`: runs an image's levels, here or on runners, and shows the results."""

import math
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from generator.cli import output
from generator.cli.options import Json
from generator.core.errors import InputError, MachineError
from generator.core.files import write_atomically
from generator.core.findings import by_severity
from generator.matrix.runners import LOCAL
from generator.smoke.model import Options, Result, all_findings, junit_xml
from generator.smoke.results import LevelResult
from generator.smoke.suite import run_tests
from generator.smoke.summary import by_cause, origin_of, proven_lines

_OUTPUT_LINES = 12
#: Errors that blame this machine, when they come from a level that did not run.
_MACHINE_CODES = ("gpu-not-exposed", "cannot-probe", "runner-unavailable")


def test_command(
    context: typer.Context,
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SELECT | IMAGE]...", help="Images of the matrix, or any other images.", show_default=False
        ),
    ] = None,
    gpu: Annotated[bool, typer.Option("--gpu", help="Make a missing GPU an error.")] = False,
    cpu: Annotated[str | None, typer.Option(metavar="MODEL", help="The CPU to emulate at the old-cpu level.")] = None,
    oldest_cpu: Annotated[bool, typer.Option("--oldest-cpu", help="Search for the oldest CPU that passes.")] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Run everything, and reuse no result of an earlier image.")
    ] = False,
    host: Annotated[
        bool, typer.Option("--host", help="Test the frameworks in this Python instead of an image.")
    ] = False,
    on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RUNNER",
            help="Run the cpu and gpu levels on this runner; `local` is this machine. May be repeated.",
        ),
    ] = None,
    repository: Annotated[
        str | None,
        typer.Option(
            metavar="HOST/NAME", help="Push the image here for the runners, not to the repository in images.yaml."
        ),
    ] = None,
    wait: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long a runner may take to schedule a run and pull the image.")
    ] = 1800,
    jobs: Annotated[int, typer.Option(metavar="N", min=1, help="How many runs to submit to runners at a time.")] = 16,
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write a Python file that runs the cpu and gpu levels in any container of the image.",
            dir_okay=False,
        ),
    ] = None,
    imported: Annotated[
        Path | None, typer.Option("--import", metavar="FILE", help="Record the result that an exported file printed.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The deadline of each probe, import and check.")
    ] = Options.timeout,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.", dir_okay=False)] = None,
    as_json: Json = False,
) -> None:
    """Test images at the levels static, cpu, old-cpu and gpu, on this machine or on runners."""
    _check_values(junit, wait)
    places = {"--host": host, "--on": on, "--export": export, "--import": imported}
    _check_place([flag for flag, value in places.items() if value], names or [], names_a_cpu=bool(cpu or oldest_cpu))
    names, options = names or [], Options(gpu, cpu, oldest_cpu, timeout, fresh)
    if host:
        results = run_tests(names, options, host=True)
    else:
        # --host does without audit, the registry client and what they depend on.
        from generator.dispatch import by_file, on_runners

        if export:
            _show_export(by_file.export(names[0], context.obj, export, options), export, as_json=as_json)
            return
        if imported:
            results = [by_file.take_result(names[0], context.obj, imported, options)]
        else:
            where = on_runners.RunnerOptions(on or (), repository, wait, jobs)
            results = on_runners.run_anywhere(names, options, where, context.obj)
    _report(results, junit, as_json=as_json)


def _check_values(junit: Path | None, wait: float) -> None:
    if junit and any(parent.is_file() for parent in junit.parents):
        raise InputError(f"Cannot write {junit}: a part of its folder's path is a file.")
    if not 0 < wait < math.inf:
        raise InputError(f"--wait must be a positive number of seconds, not {wait:g}.")


def _check_place(given: list[str], names: list[str], *, names_a_cpu: bool) -> None:
    """Checks the flags that say where the levels run. `given` are those that were used."""
    if len(given) > 1:
        raise InputError(f"{given[0]} and {given[1]} do not go together.")
    is_by_file = "--export" in given or "--import" in given
    if is_by_file and len(names) != 1:
        raise InputError(f"{given[0]} goes with exactly one image.")
    if is_by_file and names_a_cpu:
        raise InputError(f"{given[0]} leaves out the old-cpu level, so it takes neither --cpu nor --oldest-cpu.")


def _report(results: Sequence[Result], junit: Path | None, *, as_json: bool) -> None:
    """Prints the results, and exits with the status that they call for."""
    findings = all_findings(results)
    if as_json:
        output.show_json(
            {"results": [each.to_json() for each in results], "findings": [each.to_json() for each in findings]}
        )
    else:
        for result in results:
            _show(result)
    if junit:
        write_atomically(junit, junit_xml(results))
    errors = [finding for finding in findings if finding.severity == "error"]
    failed = any(level.status == "failed" for result in results for level in result.levels.values())
    if errors and not failed and all(finding.code in _MACHINE_CODES for finding in errors):
        raise typer.Exit(MachineError.exit_status)
    output.exit_on_error(findings)


def _show_export(image: str, file: Path, *, as_json: bool) -> None:
    lines = [
        f"Wrote {file}. In a container of {image}, run:",
        f"  python {shlex.quote(file.name)} > result.json",
        "Bring that file here, and run:",
        f"  gpu-images test {image} --import result.json",
    ]
    output.report(as_json, {"image": image, "file": str(file)}, lines)


def _show(result: Result) -> None:
    output.show(result.image)
    if result.reference and result.reference != result.image:
        output.show(f"  as {result.reference}")
    kept = result.evidence.statuses if result.evidence else {}
    for run in result.of_this_call:
        name, level = run.level, run.result
        status = "passed in part" if level.passed_without_convolution else level.status.replace("-", " ")
        notes = [_place(level), _summary(level) if level.ran else level.reason]
        if kept.get(name, level.status) != level.status:
            notes.append(f"[evidence: {kept[name]}]")
        output.show(f"  {name:8} {status:15} {' '.join(filter(None, notes))}".rstrip())
        for line in proven_lines(level):
            output.show(f"  {'':8} {line}")
    here = [run.slot for run in result.of_this_call]
    for run in result.runs:
        if run.device and run.slot not in here:
            inherited = run.result.inherited if run.result.is_carried else None
            where = f"on {run.device}, inherited {origin_of(inherited)}" if inherited else f"earlier, on {run.device}"
            output.show(f"  {run.level:8} {run.status.replace('-', ' '):15} {where}")
    _show_findings(result)


def _show_findings(result: Result) -> None:
    """Prints each cause with the end of its output, unless an earlier one has shown the same lines."""
    printed = set()
    # Several levels may find the very same thing.
    distinct = {(each.severity, each.code, each.message, each.details.get("output")): each for each in result.findings}
    for finding, *repeats in by_cause(by_severity(list(distinct.values()))):
        output.show_findings([finding])
        if repeats:
            output.show(f"    Other imports fail with the same error ({len(repeats)}); --json lists them.")
        tail = tuple(str(finding.details.get("output", "")).splitlines()[-_OUTPUT_LINES:])
        if tail not in printed:
            printed.add(tail)
            for line in tail:
                output.show(f"    | {line}")


def _place(level: LevelResult) -> str:
    if level.runner == LOCAL or not level.ran:
        return ""
    return f"on {level.runner} ({level.fact('node')}):"


def _summary(level: LevelResult) -> str:
    facts = level.facts
    parts = [f"{level.seconds:.1f} s", facts.get("cpu") or ("capability" in facts and facts.get("device"))]
    names = {"driver": "driver", "cuda": "CUDA", "cudnn": "cuDNN"}
    parts += [f"{title} {facts[name]}" for name, title in names.items() if facts.get(name)]
    return ", ".join(map(str, filter(None, parts))) + (
        "; convolution not run" if level.passed_without_convolution else ""
    )
