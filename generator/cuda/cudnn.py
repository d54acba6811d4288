"""cuDNN series: the CUDA releases and the GPUs that each serves."""

import re
from dataclasses import dataclass, replace
from functools import cache

from generator.core.tables import covers, expand, table
from generator.core.versions import numbers, older, overlap, series
from generator.cuda.code import Capability, Support, capability_of
from generator.cuda.releases import Toolkit, known_toolkits


@dataclass(frozen=True, eq=False)
class Cudnn:
    version: str
    #: None where the tables cannot say what it is built for, or for which GPUs.
    cuda: str | None = None
    lowest: Capability = (0, 0)
    highest: Capability = (0, 0)
    jit_from: str | None = None

    def built_for(self, toolkit: Toolkit) -> bool:
        if self.cuda is None:
            return True
        # A CUDA release beyond the tables rules out only the series that are already too old for the newest one.
        newest = known_toolkits()[0].version
        return covers(self.cuda, newest if older(newest, toolkit.version) else toolkit.version)

    def support(self, toolkit: Toolkit, capability: Capability) -> Support | None:
        if self.cuda is None:
            return "native"
        if capability < self.lowest:
            return None
        if capability[0] <= self.highest[0] and (toolkit.has_code_for(capability) or not toolkit.capabilities):
            return "native"
        return "ptx" if self.jit_from and not older(toolkit.version, self.jit_from) else None


@cache
def known_cudnns() -> tuple[Cudnn, ...]:
    """Newest first."""
    return tuple(
        Cudnn(version, row["cuda"], capability_of(row["lowest"]), capability_of(row["highest"]), row.get("jit_from"))
        for row in reversed(table(__file__, "cudnn")["releases"])
        for version in reversed(expand(row["cudnn"]))
    )


@cache
def cudnns(cudnn: str | None) -> tuple[Cudnn, ...]:
    """The series that a prefix stands for, newest first. One beyond the tables keeps what its major has dropped."""
    known = known_cudnns()
    if cudnn is None:
        return known
    version = series(cudnn if "." in cudnn else f"{cudnn}.0")
    if older(known[0].version, cudnn) and numbers(cudnn)[0] == numbers(known[0].version)[0]:
        return (replace(known[0], version=version),)
    if older(known[0].version, cudnn) or older(cudnn, known[-1].version):
        return (Cudnn(version),)
    return tuple(release for release in known if overlap(release.version, cudnn))


def decode_cudnn(number: int) -> str:
    """What `cudnnGetVersion` returns, as a version: 8101 is 8.1.1 and 91002 is 9.10.2."""
    major, rest = divmod(number, 10_000 if number >= 90_000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


def cudnn_parts(major: int | None) -> list[str]:
    """The files that libcudnn opens when it is first used."""
    return [f"libcudnn_{part}.so.{major}" for part in table(__file__, "cudnn")["parts"].get(str(major), ())]


def header_version(header: str) -> str | None:
    """The version that the text of cudnn_version.h or cudnn.h defines."""
    names = ("MAJOR", "MINOR", "PATCHLEVEL")
    found = [re.search(rf"#\s*define\s+CUDNN_{name}\s+(\d{{1,9}})\b", header) for name in names]
    return ".".join(part[1] for part in found if part) if all(found) else None


def broken_cudnns() -> list[dict[str, str]]:
    """The releases to avoid, each with `cudnn`, `why` and `instead`."""
    return list(table(__file__, "cudnn")["broken"])
