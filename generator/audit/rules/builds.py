"""Each framework against what it was built for."""

import re
from collections.abc import Iterator

from generator.audit.frameworks import Install
from generator.audit.rules import finding
from generator.audit.rules.claims import claims
from generator.audit.rules.subject import Subject
from generator.audit.stack import Stack
from generator.core import versions
from generator.core.errors import InputError
from generator.core.findings import Finding, Severity
from generator.core.platform import NO_CUDA
from generator.cuda import libraries
from generator.solver.query import Query
from generator.solver.verdict import check


def judge(subject: Subject) -> Iterator[Finding]:
    for each in subject.stacks:
        if (install := each.install) is None:
            continue
        yield from _numpy(install)
        if not install.for_gpu:
            yield _cpu_only(subject, install)
            continue
        yield from _cuda(each, install)
        if cudnn := each.version("cudnn"):
            yield from _cudnn_by_metadata(install, cudnn) or _cudnn_by_table(subject, install, cudnn)
        yield from _xla_tools(subject, install)
        yield from _companions(subject, install)


def _cpu_only(subject: Subject, install: Install) -> Finding:
    cuda_claims = [claim.value for claim in claims(subject) if claim.subject == "cuda"]
    main = install is subject.installs[0]
    others_use_gpu = any(code.own or not libraries.family(code.path) for code in subject.code)
    if install.environment.package(f"{install.framework.module}_gpu"):
        return finding("overwritten_wheel", install=install)
    declared = set(cuda_claims) == {NO_CUDA}
    if declared and not (subject.machine.gpus or subject.gpu_stacks):
        return finding("cpu_image", install=install)
    expected = subject.machine.gpus or (not declared and (subject.machine.driver or cuda_claims or subject.gpu_stacks))
    return finding("cpu_build_for_gpu" if main and expected and not others_use_gpu else "cpu_build", install=install)


def _cuda(stack: Stack, install: Install) -> Iterator[Finding]:
    built, present = versions.numbers(install.cuda or ""), versions.numbers(stack.cuda or "")
    if built and present and (built[0] != present[0] or built[: len(present)] > present):
        yield finding("other_cuda", "warning" if built[0] == present[0] else "error", install=install, cuda=stack.cuda)


def _cudnn_by_metadata(install: Install, cudnn: str) -> list[Finding]:
    """Applies cuDNN's own rule: the same major, and a minor at least that of the build."""
    present = versions.numbers(cudnn)
    for bound in install.cudnn or ():
        built, named = versions.numbers(bound.version), bound.version.removesuffix(".*")
        if bound.operator not in ("==", ">=", "~=") or versions.overlap(cudnn, bound.version):
            continue
        if present[:1] != built[:1] or present[:2] < built[: len(present[:2])]:
            return [finding("unusable_cudnn", install=install, built=named, cudnn=cudnn)]
        if bound.operator == "==" or present < built:
            return [finding("untested_cudnn", install=install, built=named, cudnn=cudnn)]
    return []


def _cudnn_by_table(subject: Subject, install: Install, cudnn: str) -> list[Finding]:
    if not install.framework.binaries.cudnn_by_table or not install.version:
        return []
    query = Query(install.framework.name, install.version, install.cuda, cudnn, arch=subject.image.arch)
    try:
        return [each for each in check(query) if each.code == "cudnn-mismatch"]
    except InputError:
        return []


def _numpy(install: Install) -> Iterator[Finding]:
    numpy = install.environment.package("numpy")
    limit = install.version and install.framework.numpy_limit(install.version)
    if numpy and limit and versions.numbers(numpy.version) >= versions.numbers(limit):
        yield finding("new_numpy", install=install, numpy=numpy.version, limit=limit)


def _xla_tools(subject: Subject, install: Install) -> Iterator[Finding]:
    if install.framework.binaries.uses_xla == "never":
        return
    tree = subject.image.tree
    tools = re.compile(r"ptxas|libdevice(?=\..*bc$)")
    named = ((folder, name, tools.match(name)) for folder, name, _ in tree.walk())
    present = {tool[0] for folder, name, tool in named if tool and tree.is_file(f"{folder}/{name}")}
    if lacking := sorted({"ptxas", "libdevice"} - present):
        severity: Severity = "error" if install.framework.binaries.uses_xla == "always" else "warning"
        yield finding("no_xla_tools", severity, install=install, tools=" and no ".join(lacking))


def _companions(subject: Subject, install: Install) -> Iterator[Finding]:
    image, environment = subject.image, install.environment
    has_compiler = image.env.get("CC") or image.which("gcc") or image.which("clang")
    if environment.package("(pytorch_)?triton") and not has_compiler:
        yield finding("no_compiler")
    for path in (path for site in environment.sites for path in image.tree.glob(site, "torchvision/_C*.so")):
        if (elf := image.elf(path)) and not elf.gpu_code:
            yield finding("cpu_torchvision", path=path)
