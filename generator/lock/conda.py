"""Resolves conda-forge packages, for any platform."""

import asyncio
import base64
from collections.abc import Iterable, Sequence
from urllib.parse import urlsplit

from rattler import BuildString, Client, Gateway, GenericVirtualPackage, PackageName, RepoDataRecord, Version, solve
from rattler.exceptions import FetchRepoDataError, GatewayError, SolverError
from rattler.networking import AddHeadersMiddleware

from generator.core.errors import MachineError
from generator.core.platform import ARCHES
from generator.core.retrying import TransientError, is_transient, with_retries
from generator.lock import mirrors
from generator.lock.model import CondaPackage
from generator.lock.unsatisfiable import Blame, Unsatisfiable
from generator.lock.wheels import GLIBC


def resolve_conda(
    specs: Sequence[str],
    arch: str,
    *,
    cuda: str | None = None,
    constraints: Sequence[str] = (),
    preferred: Iterable[CondaPackage] = (),
) -> tuple[CondaPackage, ...]:
    """`preferred` packages are taken if they all fit; otherwise everything is the newest that does."""
    pins = [pin(package) for package in preferred]
    try:
        records = _solve(specs, arch, cuda, [*constraints, *pins])
    except Unsatisfiable:
        if not pins:
            raise
        records = _solve(specs, arch, cuda, constraints)
    packages = (
        CondaPackage(r.name.normalized, str(r.version), f"{r.subdir}/{r.file_name}", _sha256(r), r.size or 0)
        for r in records
    )
    return tuple(sorted(packages, key=lambda package: package.name))


def pin(package: CondaPackage) -> str:
    return f"{package.name} =={package.version} {package.build}"


def _sha256(record: RepoDataRecord) -> str:
    if record.sha256 is None:
        raise Unsatisfiable(f"The channel gives no SHA-256 for {record.file_name}, so it cannot be locked.", "nothing")
    return record.sha256.hex()


def _solve(specs: Sequence[str], arch: str, cuda: str | None, constraints: Sequence[str]) -> list[RepoDataRecord]:
    system = {"__unix": "0", "__linux": "4.18", "__glibc": GLIBC} | ({"__cuda": cuda} if cuda else {})
    virtual = [GenericVirtualPackage(PackageName(name), Version(v), BuildString("0")) for name, v in system.items()]
    channel = mirrors.without_login(mirrors.conda_channel() or "conda-forge")

    async def run() -> list[RepoDataRecord]:
        return await solve(
            [channel],
            specs,
            gateway=Gateway(client=Client([AddHeadersMiddleware(_authorization)])),
            platforms=[ARCHES[arch].conda_subdir, "noarch"],  # type: ignore[list-item]
            virtual_packages=virtual,
            constraints=constraints,
        )

    def attempt() -> list[RepoDataRecord]:
        try:
            return asyncio.run(run())
        except SolverError as error:
            text = f"conda-forge has no {', '.join(specs)} for {arch}:\n{str(error)[:1500]}"
            raise Unsatisfiable(text, _blame(str(error))) from error
        except (GatewayError, FetchRepoDataError, OSError) as error:
            kind = TransientError if is_transient(str(error)) else MachineError
            raise kind(f"conda-forge could not be read: {error}", "GPU_IMAGES_CONDA_MIRROR names a mirror.") from error

    return with_retries(attempt)


def _blame(explanation: str) -> Blame:
    if "No candidates were found for python " in explanation:
        return "interpreter"
    return "cuda" if "cud" in explanation else "python"


def _authorization(host: str, _path: str) -> dict[str, str] | None:
    channel = mirrors.conda_channel() or ""
    login = mirrors.login_for(channel, ()) if host == urlsplit(channel).hostname else None
    return {"Authorization": "Basic " + base64.b64encode(":".join(login).encode()).decode()} if login else None
