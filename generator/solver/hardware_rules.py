"""A build and its libraries against GPU, driver and CPU."""

from collections.abc import Iterator

from generator.core.findings import Finding
from generator.core.versions import numbers, older
from generator.cuda.code import capability_of, dotted, serves
from generator.cuda.cudnn import Cudnn
from generator.cuda.releases import Toolkit, first_toolkit, known_toolkits, paired_driver
from generator.hardware.cpus import Cpu
from generator.hardware.gpus import Gpu
from generator.solver.builds import Build

NO_CODE = "gpu-arch-unsupported"
OLD_DRIVER = "driver-too-old"


def beyond_tables(gpu: Gpu) -> bool:
    return gpu.capability > max(known_toolkits()[0].capabilities)


def judge_gpu(build: Build, toolkit: Toolkit, cudnn: Cudnn | None, gpu: Gpu, driver: str | None) -> Finding | None:
    """Framework, toolkit and cuDNN must each hold code for the GPU. The first that does not is named."""
    capability, cuda = gpu.capability, f"CUDA {toolkit.version}"
    #: Who relies on PTX, and the release that compiled it.
    jit: list[tuple[str, str]] = []
    if toolkit.capabilities and capability < (lowest := min(toolkit.capabilities)):
        return Finding(NO_CODE, "error", f"{cuda} has dropped {gpu}: it starts at compute capability {dotted(lowest)}.")
    if capability < (lowest := capability_of(build.lowest)):
        return Finding(NO_CODE, "error", f"{build} refuses {gpu}: it starts at compute capability {dotted(lowest)}.")
    if build.code and build.cuda and not build.compiled:
        support = serves(build.code, capability)
        if support is None:
            message = f"{build} for {cuda} has no code for {gpu}: it holds {', '.join(build.code)}."
            return Finding(NO_CODE, "error", message)
        if support == "ptx":
            jit.append((str(build), build.made_for or ".".join(map(str, numbers(build.cuda)))))
    if not toolkit.paired_driver and beyond_tables(gpu):
        return None
    first = first_toolkit(capability)
    since = f" Support for it began with CUDA {first.version}." if first else ""
    if gpu.jetson and toolkit.capabilities and capability not in toolkit.capabilities:
        return Finding(NO_CODE, "error", f"{cuda} does not know {gpu}.{since}")
    too_new = bool(toolkit.capabilities) and not toolkit.has_code_for(capability)
    if too_new:
        jit.append((cuda, toolkit.version))
    if cudnn:
        support = cudnn.support(toolkit, capability)
        if support is None:
            dropped = f" It starts at compute capability {dotted(cudnn.lowest)}."
            why = dropped if capability < cudnn.lowest else since if too_new else ""
            return Finding(NO_CODE, "error", f"cuDNN {cudnn.version} for {cuda} has no code for {gpu}.{why}")
        if support == "ptx":
            jit.append((f"cuDNN {cudnn.version}", toolkit.version))
    return _judge_ptx(jit, gpu, driver) if jit else None


def _judge_ptx(jit: list[tuple[str, str]], gpu: Gpu, driver: str | None) -> Finding:
    for part, compiler in jit:
        needed = paired_driver(compiler)
        if driver and needed and older(driver, _branch(needed)):
            message = (
                f"{part} reaches {gpu} only through PTX from CUDA {compiler}, which driver {driver} cannot compile: "
                "minor-version compatibility does not cover PTX."
            )
            return Finding(OLD_DRIVER, "error", message, f"Upgrade the driver to {needed} or later.")
    parts = " and ".join(part for part, _ in jit)
    message = f"{gpu} gets no machine code from {parts}, only PTX: the first run is slow, and some kernels may fail."
    return Finding(NO_CODE, "warning", message, "Prefer a build with machine code for it.")


def judge_driver(toolkit: Toolkit, driver: str) -> Iterator[Finding]:
    floor, paired = toolkit.minimum_driver, toolkit.paired_driver
    if floor and older(driver, floor):
        message = f"CUDA {toolkit.version} needs driver {floor} or later, not {driver}."
        yield Finding(OLD_DRIVER, "error", message, f"Upgrade the driver to {floor} or later.")
    elif paired and older(driver, _branch(paired)):
        message = (
            f"Driver {driver} runs CUDA {toolkit.version} only by minor-version compatibility: "
            "machine code works, PTX from that release does not."
        )
        yield Finding(OLD_DRIVER, "warning", message, f"Driver {paired} or later lifts that limit.")


def judge_host(gpu: Gpu, driver: str | None, arch: str) -> Iterator[Finding]:
    """What holds for a GPU whatever the image."""
    if gpu.arch not in (None, arch):
        yield Finding("wrong-platform", "warning", f"{gpu} is part of an {gpu.arch} system.", f"Use arch {gpu.arch}.")
    if gpu.jetson:
        message = f"{gpu} is a Jetson: libraries built for servers are not promised to run on it."
        yield Finding(NO_CODE, "warning", message, "Test on the device, or use the builds that come with JetPack.")
        return
    if driver is None:
        return
    first = first_toolkit(gpu.capability)
    usual = first.paired_driver if first and first is not known_toolkits()[-1] else None
    if gpu.first_driver and older(driver, gpu.first_driver):
        message = f"{gpu} needs driver {gpu.first_driver} or later, not {driver}."
        yield Finding(OLD_DRIVER, "error", message, f"Upgrade the driver to {gpu.first_driver} or later.")
    elif usual and older(driver, _branch(usual)):
        message = f"Driver {driver} is older than {gpu}, and probably does not recognise it."
        yield Finding(OLD_DRIVER, "warning", message, f"Upgrade the driver to {usual} or later.")
    elif gpu.last_driver and older(gpu.last_driver, driver):
        message = f"Drivers after branch {gpu.last_driver} have dropped {gpu}, so {driver} may not recognise it."
        yield Finding("gpu-not-exposed", "warning", message, f"Stay on driver branch {gpu.last_driver}.")


def judge_cpu(build: Build, cpu: Cpu, arch: str) -> Iterator[Finding]:
    if cpu.arch != arch:
        yield Finding("wrong-platform", "error", f"An {arch} image does not run on an {cpu.arch} CPU ({cpu.name}).")
    elif arch == "amd64" and build.cpu and build.cpu not in cpu.features:
        feature = build.cpu.upper().replace("_", ".")
        message = f"{build} needs {feature}, which this CPU ({cpu.name}) lacks."
        remedy = f"Use a CPU with {feature}; in a virtual machine, pass the host's CPU model through."
        yield Finding("illegal-instruction", "error", message, remedy)
    elif arch == "amd64" and "sse4_2" not in cpu.features:
        message = f"This CPU ({cpu.name}) is below x86-64-v2, which recent wheels such as NumPy's assume."
        yield Finding("illegal-instruction", "warning", message, f"`test --cpu {cpu.name}` finds out.")


def _branch(driver: str) -> str:
    return driver.partition(".")[0]
