import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from generator.catalog.from_file import read_catalog
from generator.catalog.from_matrix import matrix_offers
from generator.catalog.index import Offer
from generator.catalog.pick import pick
from generator.cli import output
from generator.cli.options import Cpu, Driver, Json
from generator.components import parse_framework
from generator.core.errors import InputError
from generator.core.findings import Finding, by_severity
from generator.hardware.fit import Fit
from generator.hardware.host import read_host
from generator.hardware.machine import Machine
from generator.lock.project import Project
from generator.lock.shipped import shipped_matrix
from generator.oci.reference import Repository


class _Source(NamedTuple):
    name: str
    offers: tuple[Offer, ...]
    findings: list[Finding]
    #: The matrix to build from; None where the images are published.
    matrix: Path | None = None


def pick_command(
    context: typer.Context,
    framework: Annotated[str | None, typer.Option(metavar="NAME", help="Only this framework's images.")] = None,
    gpu: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="A name, sm_86, 8.6, `any` or `none`. May be repeated.")
    ] = None,
    driver: Driver = None,
    cpu: Cpu = None,
    arch: Annotated[str | None, typer.Option(metavar="NAME", help="amd64 or arm64.")] = None,
    repository: Annotated[str | None, typer.Option(metavar="HOST/NAME", help="Pick from this registry.")] = None,
    catalog: Annotated[str | None, typer.Option(metavar="FILE|URL", help="Pick from this catalog.")] = None,
    as_json: Json = False,
) -> None:
    """Name the best image for this host, or for the one described.

    Any of --gpu, --driver, --cpu and --arch describes another machine: nothing is then read from this one.
    """
    wanted = None if framework is None else parse_framework(framework).name
    described = bool(gpu) or (driver, cpu, arch) != (None, None, None)
    machine, notes = (Machine.described(gpu or (), driver, cpu, arch), []) if described else _this_host()
    if described and not gpu and driver is None:
        message = "No GPU was named, so the machine counts as having none."
        notes.append(Finding("gpu-not-exposed", "warning", message, "Name it with --gpu, or say --gpu none."))
    source = _source(context, machine, repository, catalog)
    choice = pick(source.offers, machine, wanted)
    findings = by_severity([*notes, *choice.findings, *source.findings])
    rows = [_row(offer, verdict, machine, source.matrix) for offer, verdict in choice.fitting]
    values = {"described": described, "machine": machine, "source": source.name, "rows": rows, "findings": findings}
    shown = [finding for finding in findings if as_json or finding.severity != "info"]
    text = output.render("pick.j2", values)
    output.report(as_json, {"images": rows, "machine": machine.to_json()}, [text if shown else text.rstrip()], shown)


def _this_host() -> tuple[Machine, list[Finding]]:
    host = read_host()
    machine = Machine.detected(host)
    if machine.gpus or not host.driver.failure:
        return machine, []
    message = f"The NVIDIA driver does not work, so this host counts as having no GPU: {host.driver.failure}"
    return machine, [Finding("gpu-not-exposed", "warning", message, "`doctor` names the cause.")]


def _source(context: typer.Context, machine: Machine, repository: str | None, catalog: str | None) -> _Source:
    if repository is not None and catalog is not None:
        raise InputError("Give --repository or --catalog, not both.")
    if catalog is not None:
        read = read_catalog(catalog)
        return _Source(f"{read.repository}, as of {read.generated[:10]}", read.images, [])
    if repository is not None:
        # The registry client is slow to import, and needs packages that the other sources do not.
        from generator.catalog.from_registry import catalog_of, read_published

        place = Repository.parse(repository)
        read, findings = catalog_of(place, read_published(place))
        return _Source(read.repository, read.images, findings)
    origin = context.find_root().get_parameter_source("file")
    own = context.obj.exists() or (origin is not None and origin.name != "DEFAULT")
    path = context.obj if own else shipped_matrix()
    offers, findings = matrix_offers(Project.load(path), machine.gpus)
    return _Source(str(path) if own else "the shipped matrix", offers, findings, path)


def _row(offer: Offer, verdict: Fit, machine: Machine, matrix: Path | None) -> dict[str, Any]:
    if matrix is None:
        words = ["docker", "pull", offer.image]
    else:
        program = ["python", "-m", "generator"] if Path(sys.argv[0]).name == "__main__.py" else ["gpu-images"]
        words = [*program, *([] if matrix == Path("images.yaml") else ["-f", str(matrix)]), "build", offer.id]
    members = {key: value for key, value in asdict(offer).items() if key != "needs"}
    return members | {
        "gpu_code": ("ptx" if verdict.by_ptx else "native") if machine.gpus else None,
        "min_driver": verdict.driver,
        "requirements": offer.needs.source,
        "command": shlex.join(words),
    }
