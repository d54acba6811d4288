"""The machine that an image is picked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from generator.core.errors import InputError
from generator.cuda.code import Capability, dotted
from generator.matrix.axes import ARCH_ALIASES
from generator.matrix.spec import ARCHES
from generator.solver import Gpu, Query, parse_cpu, parse_gpu


@dataclass(frozen=True)
class Machine:
    """What is None is not known, and rules nothing out."""

    arch: str
    #: Empty for a machine with no GPU.
    gpus: tuple[Gpu, ...] | None
    driver: str | None = None
    cpu: str | None = None
    cpu_features: frozenset[str] | None = None

    @classmethod
    def described(
        cls, gpus: Sequence[str] = (), driver: str | None = None, cpu: str | None = None, arch: str | None = None
    ) -> "Machine":
        """From a user's words alone: a fact of the host that runs this might not hold for the one they mean."""
        words = {gpu.strip().lower() for gpu in gpus}
        if len(words) > 1 and words & {"none", "any"}:
            raise InputError("--gpu none and --gpu any each stand alone.")
        if words == {"none"} and driver is not None:
            raise InputError("--driver has no meaning with --gpu none.")
        if words == {"any"} or (not words and driver is not None):
            models = None
        else:
            models = () if words == {"none"} else tuple(dict.fromkeys(map(parse_gpu, gpus)))
        generation = None if cpu is None else parse_cpu(cpu)
        implied = {
            f"--arch {arch}": None if arch is None else _arch_name(arch),
            f"--cpu {cpu}": generation.arch if generation else None,
            **{f"--gpu {gpu.name}": gpu.arch for gpu in models or () if not gpu.name.startswith("sm_")},
        }
        named = {why: name for why, name in implied.items() if name}
        if len(set(named.values())) > 1:
            raise InputError(f"No machine is like that: {', and '.join(f'{k} means {v}' for k, v in named.items())}.")
        return cls(
            arch=next(iter(named.values()), None) or next((gpu.arch for gpu in models or () if gpu.arch), "amd64"),
            gpus=models,
            driver=Query("cuda", driver=driver).normalised().driver,
            cpu=generation.name if generation else None,
            cpu_features=generation.features if generation else None,
        )

    @classmethod
    def detected(
        cls,
        gpus: Sequence[tuple[str, Capability | None]],
        driver: str | None,
        arch: str,
        cpu: str,
        features: frozenset[str],
    ) -> "Machine":
        """From what a host reports. An old driver gives a GPU's name, and no capability."""
        models = (
            replace(parse_gpu(dotted(capability) if capability else name), name=name, arch=None)
            for name, capability in gpus
        )
        return cls(arch, tuple(dict.fromkeys(models)), driver if gpus else None, cpu, features or None)

    @property
    def has_gpu(self) -> bool:
        return self.gpus != ()

    def __str__(self) -> str:
        gpus = "any GPU" if self.gpus is None else " and ".join(map(str, self.gpus)) or "no GPU"
        driver = (f"driver {self.driver}" if self.driver else "any driver") if self.has_gpu else None
        return ", ".join(filter(None, (gpus, driver, f"{self.cpu or 'any'} CPU", self.arch)))

    def to_json(self) -> dict[str, Any]:
        gpus = self.gpus and [{"name": gpu.name, "capability": dotted(gpu.capability)} for gpu in self.gpus]
        return {"gpus": gpus, "driver": self.driver, "cpu": self.cpu, "arch": self.arch}


def _arch_name(text: str) -> str:
    name = text.strip().lower().removeprefix("linux/")
    name = ARCH_ALIASES.get(name, name)
    if name not in ARCHES:
        raise InputError(f"Unknown architecture {text!r}.", f"Use {' or '.join(ARCHES)}.")
    return name
