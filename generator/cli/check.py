from pathlib import Path
from typing import Annotated

import typer

from generator.cli import output
from generator.cli.options import Json, Select
from generator.core.errors import InputError
from generator.core.findings import Finding, by_severity, has_error
from generator.lock.checking import check_images, typed_query
from generator.lock.project import Project
from generator.solver import Machine, Query, check, example


def command(
    context: typer.Context,
    select: Select = None,
    framework: Annotated[str | None, typer.Option(help="Check this framework instead of the matrix.")] = None,
    version: Annotated[str | None, typer.Option(help="The framework's version, or a prefix.")] = None,
    cuda: Annotated[str | None, typer.Option(help="A CUDA release, a prefix, or none.")] = None,
    cudnn: Annotated[str | None, typer.Option(help="A cuDNN version, or a prefix.")] = None,
    python: Annotated[str | None, typer.Option(help="A Python version.")] = None,
    arch: Annotated[str | None, typer.Option(help="amd64 or arm64. Default: what the CPU or GPU implies.")] = None,
    gpu: Annotated[list[str] | None, typer.Option(help="A GPU's name, sm_86 or 8.6. Repeatable.")] = None,
    driver: Annotated[str | None, typer.Option(help="The NVIDIA driver's version.")] = None,
    cpu: Annotated[str | None, typer.Option(help="A CPU's name, or a level such as x86-64-v2.")] = None,
    as_json: Json = False,
) -> None:
    """Say whether the matrix, or one combination, can work. Offline."""
    machine = Machine(tuple(gpu or ()), driver, cpu)
    if framework is None:
        for name, value in {"version": version, "cuda": cuda, "cudnn": cudnn, "python": python, "arch": arch}.items():
            if value is not None:
                raise InputError(f"--{name} needs --framework.", "Without it, `check` reads versions from the matrix.")
        findings = _check_matrix(context.obj, select, machine, as_json)
    elif select:
        raise InputError("Give either SELECT or --framework, not both.")
    else:
        findings = _check_one(typed_query(framework, version, cuda, cudnn, python, arch, machine), as_json)
    if as_json:
        output.show_json({"findings": [finding.to_json() for finding in by_severity(findings)]})
    output.exit_on_error(findings)


def _check_one(query: Query, as_json: bool) -> list[Finding]:
    findings = check(query)
    if not as_json:
        output.show_findings(findings)
        if found := example(query):
            output.show(f"This can work on {query.arch}: {found}.")
    return findings


def _check_matrix(path: Path, select: list[str] | None, machine: Machine, as_json: bool) -> list[Finding]:
    verdicts = check_images(Project.load(path).select(select), machine)
    if not as_json:
        for image, findings in verdicts.items():
            if findings:
                output.show(f"{image.id} ({image.spec.origin})")
                output.show_findings(findings)
        working = sum(not has_error(findings) for findings in verdicts.values())
        output.show(f"{working} of {len(verdicts)} images can work.")
    return [finding for findings in verdicts.values() for finding in findings]
