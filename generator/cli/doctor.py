import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from generator.cli import output
from generator.cli.options import Json
from generator.core.findings import Finding
from generator.core.progress import step
from generator.diagnose.doctor import examine
from generator.diagnose.faults import find_faults

_DISKS = {"engine": "the engine's store", "folder": "this folder", "shm": "/dev/shm"}
_ATTACH = {"gpus": "with --gpus", "cdi": "through CDI", None: "not possible with this engine"}


def command(
    python: Annotated[
        str | None, typer.Option(metavar="PATH", help="The Python to examine; by default, the one that runs this tool.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what this host really has, and what is wrong with it."""
    with step("Examining this host"):
        report = examine(python or sys.executable)
    findings = find_faults(report)
    data = report.to_json(findings)
    if as_json:
        output.show_json(data)
    else:
        for title, rows in (("Host", _host(data)), ("CUDA", _cuda(data)), ("Containers", _containers(data))):
            output.show(title)
            for label, lines in rows:
                for number, line in enumerate(lines or ["none"]):
                    output.show(f"  {'' if number else label:<18} {line}")
            output.show()
        output.show_findings(Finding(**finding) for finding in data["findings"])
        if not findings:
            output.show("No fault found.")
    output.exit_on_error(findings)


def _host(data: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    system, cpu, driver = data["system"], data["cpu"], data["driver"]
    yield "Tool", [f"gpu-images {data['tool']}"]
    yield (
        "System",
        [
            _joined(
                system["name"],
                f"kernel {system['kernel']}",
                system["libc"],
                system["in_container"] and "in a container",
            )
        ],
    )
    yield "CPU", [_joined(cpu["brand"], cpu["arch"], cpu["level"])]
    yield (
        "GPUs",
        [
            _joined(
                gpu["name"],
                f"compute capability {gpu['capability'] or 'unknown'}",
                gpu["memory_mib"] and f"{gpu['memory_mib']} MiB",
            )
            for gpu in data["gpus"]
        ],
    )
    module = driver["kernel_module"] not in (None, driver["version"]) and f"kernel module {driver['kernel_module']}"
    yield "Driver", [_joined(driver["version"], module, driver["failure"]) or "none"]
    yield (
        "Disk",
        [
            f"{disk['free'] / 2**30:.1f} of {disk['total'] / 2**30:.1f} GiB free: {_DISKS[disk['use']]}"
            for disk in data["disks"]
        ],
    )
    yield "Environment", [f"{name}={value}" for name, value in data["environment"].items()]


def _cuda(data: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    python, ceiling = data["python"], data["driver"]["cuda_ceiling"]
    meaning = 'nvidia-smi\'s "CUDA Version": the newest that the driver knows, not what is installed'
    yield "Driver's ceiling", [f"{ceiling} ({meaning})"] if ceiling else []
    yield (
        "Toolkits",
        [f"{kit['version']} {kit['path']}{'' if kit['nvcc'] else ' (no nvcc)'}" for kit in data["toolkits"]],
    )
    yield (
        "cuDNN",
        [
            f"{copy['version'] or '?'} {copy['path']} ({_joined(copy['origin'], copy['missing'] and 'incomplete')})"
            for copy in data["cudnn"]
        ],
    )
    yield "Python", [f"{python['version']} {python['executable']}"]
    yield "Loads by name", _libraries(python)
    for framework in python["frameworks"]:
        summary = _joined(
            framework["version"] or "fails to start",
            {True: "CUDA build", False: "no CUDA support"}.get(framework["cuda"]),
            framework["cuda"] and framework["gpus"] is not None and f"GPUs seen: {framework['gpus']}",
            " ".join(framework["gpu_code"]),
        )
        yield f"{framework['name']} loads", [summary, *_libraries(framework)]


def _containers(data: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    engine = data["engine"]
    yield (
        "Engine",
        [_joined(f"Docker {engine['version']}", engine["arch"], engine["remote"] and "remote")]
        if engine["version"]
        else [],
    )
    yield "Container toolkit", data["container_toolkit"]
    yield "CDI specs", data["cdi_specs"]
    if engine["version"]:
        yield "GPU attachment", [_ATTACH[engine["attach"]]]


def _libraries(user: dict[str, Any]) -> list[str]:
    return [f"{library['name']} {library['version'] or '?'} {library['path']}" for library in user["libraries"]]


def _joined(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)
