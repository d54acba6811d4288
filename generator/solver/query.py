"""The question that the rules answer."""

import re
from dataclasses import dataclass, replace

from generator.core.errors import InputError
from generator.core.versions import numbers
from generator.cuda.cudnn import decode_cudnn
from generator.hardware.cpus import parse_cpu
from generator.hardware.gpus import parse_gpu
from generator.matrix.spec import ARCHES, FRAMEWORKS, NO_CUDA, Spec

_VERSION = re.compile(r"[vr]?(\d{1,8}(?:\.\d{1,8}){0,4})(?:\.[x*]|(?:\.?(?:a|b|rc|post|dev)\d*)*)(?:\+\S+)?", re.ASCII)
_EXAMPLES = {"version": "2.16.0", "cuda": "12.8, or none", "cudnn": "9.10", "python": "3.12", "driver": "570.86.15"}


@dataclass(frozen=True)
class Query:
    """A combination. A version is a prefix or exact; what is left out may be anything."""

    framework: str
    version: str | None = None
    cuda: str | None = None
    cudnn: str | None = None
    python: str | None = None
    arch: str = "amd64"
    gpus: tuple[str, ...] = ()
    driver: str | None = None
    cpu: str | None = None
    #: For a framework that is compiled with its image: the GPUs that it was compiled for, if not `gpus`.
    compiled_for: tuple[str, ...] | None = None

    @classmethod
    def of(cls, spec: Spec) -> "Query":
        """An entry's question. Its `cpu` binds only the image of that CPU's architecture."""
        cpu = spec.cpu if spec.cpu and parse_cpu(spec.cpu).arch == spec.arch else None
        return cls(spec.framework, spec.version, spec.cuda, spec.cudnn, spec.python, spec.arch, spec.gpus, cpu=cpu)

    def normalised(self) -> "Query":
        """With plain numbers for versions. Whatever cannot be understood is an InputError."""
        if self.framework not in FRAMEWORKS:
            raise InputError(f"Unknown framework {self.framework!r}.", f"Use one of {', '.join(FRAMEWORKS)}.")
        if self.arch not in ARCHES:
            raise InputError(f"Unknown architecture {self.arch!r}.", f"Use {' or '.join(ARCHES)}.")
        if self.framework == "cuda" and self.version is not None:
            raise InputError("The framework `cuda` has no version of its own.", "Give the CUDA release as `cuda`.")
        for gpu in self.gpus:
            parse_gpu(gpu)
        if self.cpu is not None:
            parse_cpu(self.cpu)
        cuda = _variant(self.version) if self.cuda is None else self.cuda.strip().lower()
        cudnn = _plain("cudnn", self.cudnn)
        driver = _plain("driver", self.driver)
        if driver and not 100 <= numbers(driver)[0] < 10_000:
            raise InputError(
                f"{self.driver!r} is not a driver version, such as {_EXAMPLES['driver']}.",
                "nvidia-smi prints it as `Driver Version`, beside the newest CUDA release that the driver supports.",
            )
        return replace(
            self,
            version=_plain("version", self.version),
            cuda=cuda if cuda == NO_CUDA else _plain("cuda", cuda),
            cudnn=decode_cudnn(int(cudnn)) if cudnn and cudnn.isdigit() and len(cudnn) > 3 else cudnn,
            python=_plain("python", self.python),
            gpus=tuple(dict.fromkeys(self.gpus)),
            driver=driver,
        )


def _plain(field: str, text: str | None) -> str | None:
    if text is None:
        return None
    version = _VERSION.fullmatch(text.strip().lower())
    # 118 and 312 lack their dot; they are not releases of the far future.
    if version and (field not in ("cuda", "python") or numbers(version[1])[0] < 30):
        return version[1]
    raise InputError(f"{text!r} is not valid for {field}.", f"Give a version such as {_EXAMPLES[field]}.")


def _variant(version: str | None) -> str | None:
    """The CUDA release in a version such as 2.7.1+cu118."""
    if version and (variant := re.search(r"\+(?:cu(\d+)(\d)|cpu)$", version.strip().lower())):
        return f"{variant[1]}.{variant[2]}" if variant[1] else NO_CUDA
    return None
