"""What a build, its CUDA and its cuDNN require of a machine, by the tables."""

from collections.abc import Iterable, Iterator

from generator.core.versions import numbers
from generator.cuda.code import capability_of, dotted
from generator.cuda.cudnn import Cudnn
from generator.cuda.releases import Toolkit, first_toolkit, known_toolkits
from generator.hardware.gpus import Gpu
from generator.hardware.requirements import Reach, Requirements
from generator.solver.builds import Build


def beyond_tables(gpu: Gpu) -> bool:
    return gpu.capability > max(known_toolkits()[0].capabilities)


def requirements_of(
    build: Build, toolkit: Toolkit | None, cudnn: Cudnn | None, arch: str, gpus: Iterable[Gpu]
) -> Requirements:
    """States how it reaches each of `gpus`. With no `toolkit`, only the CPU counts."""
    features = (build.cpu,) if build.cpu and arch == "amd64" else ()
    if toolkit is None:
        return Requirements(str(build), cpu_features=features)
    reach = {gpu.capability: tuple(_parts(build, toolkit, cudnn, gpu)) for gpu in gpus}
    return Requirements(str(build), toolkit.version, toolkit.minimum_driver, reach, features)


def _parts(build: Build, toolkit: Toolkit, cudnn: Cudnn | None, gpu: Gpu) -> Iterator[Reach]:
    """Framework, toolkit and cuDNN must each hold code for the GPU."""
    capability, cuda = gpu.capability, f"CUDA {toolkit.version}"
    for part, lowest in {
        cuda: min(toolkit.capabilities, default=(0, 0)),
        str(build): capability_of(build.lowest),
    }.items():
        if capability < lowest:
            yield Reach(part, None, note=f"it starts at compute capability {dotted(lowest)}")
    if build.code and build.cuda and not build.compiled:
        compiler = build.made_for or ".".join(map(str, numbers(build.cuda)))
        yield Reach.of_code(f"{build} for {cuda}", build.code, compiler, gpu)
    if not toolkit.paired_driver and beyond_tables(gpu):
        return
    first = first_toolkit(capability)
    since = f"support for it began with CUDA {first.version}" if first else ""
    too_new = bool(toolkit.capabilities) and not toolkit.has_code_for(capability)
    if gpu.jetson and toolkit.capabilities and capability not in toolkit.capabilities:
        yield Reach(cuda, None, note=since)
    elif too_new:
        yield Reach.by_ptx(cuda, toolkit.version)
    if cudnn is None:
        return
    part, code = f"cuDNN {cudnn.version} for {cuda}", cudnn.support(toolkit, capability)
    if capability < cudnn.lowest:
        yield Reach(part, None, note=f"it starts at compute capability {dotted(cudnn.lowest)}")
    else:
        yield Reach.by_ptx(part, toolkit.version) if code == "ptx" else Reach(part, code, note=since if too_new else "")
