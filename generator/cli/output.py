"""Results on stdout, errors on stderr. Text from elsewhere loses its terminal escapes here."""

import json
import os
import sys
from collections.abc import Iterable, Sequence

import typer

from generator.core.errors import FactoryError
from generator.core.findings import Finding, has_error
from generator.core.progress import printable, say

_COLOURS = {"error": "red", "warning": "yellow", "info": "cyan"}


def show(text: str = "") -> None:
    print(printable(text))


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header), *(["-" if cell is None else " ".join(str(cell).split()) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    show("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def show_findings(findings: Iterable[Finding]) -> None:
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for finding in findings:
        severity = typer.style(finding.severity, fg=_COLOURS[finding.severity]) if coloured else finding.severity
        text = f"[{finding.code}] {finding.message}" + (f"\nRemedy: {finding.remedy}" if finding.remedy else "")
        print(severity, printable(text).replace("\n", "\n    "))


def exit_on_error(findings: Iterable[Finding]) -> None:
    if has_error(findings):
        raise typer.Exit(1)


def exit_on_failure(errors: Sequence[FactoryError]) -> None:
    """For a command that went on after some of its jobs failed."""
    for error in errors:
        show_error(error)
    if errors:
        raise typer.Exit(min(error.exit_status for error in errors))


def show_error(error: FactoryError, *, as_json: bool = False) -> None:
    say(f"error: {error.message}" + (f"\n{error.remedy}" if error.remedy else ""))
    if as_json:
        show_json({"error": error.to_json()})
