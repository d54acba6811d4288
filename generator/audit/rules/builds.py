"""Each framework against what it was built for."""

import re
from collections.abc import Iterator

from generator.audit.frameworks import Install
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

_MISMATCH, _CPU_ONLY = "cudnn-mismatch", "cpu-only-build"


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
            yield from list(_cudnn_by_metadata(install, cudnn)) or _cudnn_by_table(subject, install, cudnn)
        yield from _xla_tools(subject, install)
        yield from _companions(subject, install)


def _cpu_only(subject: Subject, install: Install) -> Finding:
    message = f"{install} is built for the CPU only"
    remedy = "Install its CUDA build last, and check that no other package replaces it."
    cuda_claims = [claim.value for claim in claims(subject) if claim.subject == "cuda"]
    main = install is subject.installs[0]
    others_use_gpu = any(code.own or not libraries.family(code.path) for code in subject.code)
    if install.environment.package(f"{install.framework.module}_gpu"):
        return Finding(_CPU_ONLY, "error", f"{message}: the CPU wheel has overwritten the GPU wheel.", remedy)
    declared = set(cuda_claims) == {NO_CUDA}
    if declared and not (subject.machine.gpus or subject.gpu_stacks):
        return Finding("cpu-image", "info", f"{message}, as the image says.")
    expected = subject.machine.gpus or (not declared and (subject.machine.driver or cuda_claims or subject.gpu_stacks))
    if main and expected and not others_use_gpu:
        return Finding(_CPU_ONLY, "error", f"{message}, and will never use a GPU.", remedy)
    return Finding(_CPU_ONLY, "warning", f"{message}.", remedy)


def _cuda(stack: Stack, install: Install) -> Iterator[Finding]:
    built, present = versions.numbers(install.cuda or ""), versions.numbers(stack.cuda or "")
    if built and present and (built[0] != present[0] or built[: len(present)] > present):
        message = f"{install} was built for CUDA {install.cuda}, but loads CUDA {stack.cuda}."
        severity: Severity = "warning" if built[0] == present[0] else "error"
        yield Finding("cuda-mismatch", severity, message, f"Install CUDA {install.cuda}.")


def _cudnn_by_metadata(install: Install, cudnn: str) -> Iterator[Finding]:
    """cuDNN's own rule: the same major, and a minor at least that of the build."""
    present = versions.numbers(cudnn)
    for bound in install.cudnn or ():
        built = versions.numbers(bound.version)
        if bound.operator not in ("==", ">=", "~=") or versions.overlap(cudnn, bound.version):
            continue
        message = f"{install} was built for cuDNN {bound.version.removesuffix('.*')}, but loads {cudnn}"
        remedy = f"Install cuDNN {bound.version.removesuffix('.*')}."
        if present[:1] != built[:1] or present[:2] < built[: len(present[:2])]:
            yield Finding(_MISMATCH, "error", f"{message}, on which it cannot run.", remedy)
            return
        if bound.operator == "==" or present < built:
            yield Finding(_MISMATCH, "warning", f"{message}. cuDNN allows that, but it is not what was tested.", remedy)
            return


def _cudnn_by_table(subject: Subject, install: Install, cudnn: str) -> list[Finding]:
    if not install.framework.binaries.cudnn_by_table or not install.version:
        return []
    query = Query(install.framework.name, install.version, install.cuda, cudnn, arch=subject.image.arch)
    try:
        return [finding for finding in check(query) if finding.code == _MISMATCH]
    except InputError:
        return []


def _numpy(install: Install) -> Iterator[Finding]:
    numpy = install.environment.package("numpy")
    limit = install.version and install.framework.numpy_limit(install.version)
    if numpy and limit and versions.numbers(numpy.version) >= versions.numbers(limit):
        message = f"{install} was built for an older NumPy, and cannot work with NumPy {numpy.version}."
        yield Finding("numpy-abi", "error", message, f"Install numpy<{limit}.")


def _xla_tools(subject: Subject, install: Install) -> Iterator[Finding]:
    if install.framework.binaries.uses_xla == "never":
        return
    tree = subject.image.tree
    tools = re.compile(r"ptxas|libdevice(?=\..*bc$)")
    present = {
        found[0] for folder, name, _ in tree.walk() if (found := tools.match(name)) and tree.is_file(f"{folder}/{name}")
    }
    if lacking := sorted({"ptxas", "libdevice"} - present):
        severity: Severity = "error" if install.framework.binaries.uses_xla == "always" else "warning"
        message = (
            f"The image has no {' and no '.join(lacking)}, so {install} fails when XLA first compiles for the GPU."
        )
        yield Finding("cuda-library-missing", severity, message, "Install CUDA's nvcc package, which has both.")


def _companions(subject: Subject, install: Install) -> Iterator[Finding]:
    image, environment = subject.image, install.environment
    if environment.package("(pytorch_)?triton") and not (
        image.env.get("CC") or any(map(image.which, ("gcc", "clang")))
    ):
        message = "The image has no C compiler, so torch.compile and Triton fail."
        yield Finding("compiler-missing", "warning", message, "Install gcc, and g++ for the CPU.")
    for path in (path for site in environment.sites for path in image.tree.glob(site, "torchvision/_C*.so")):
        if (elf := image.elf(path)) and not elf.gpu_code:
            message = f"{path} has no GPU code, so torchvision's operators fail on CUDA tensors."
            yield Finding(_CPU_ONLY, "warning", message, "Install its CUDA build, or compile it with FORCE_CUDA=1.")
