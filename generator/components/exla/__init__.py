"""All that EXLA needs, and not EXLA itself: a project gets that from Hex, at the version in its own lock."""

import os
from collections.abc import Mapping

from generator.components.component import Choice, Component, Extras, Locked
from generator.components.steps import Copy, Run, Step
from generator.core.versions import numbers
from generator.cuda.libraries import wheel

_FIRST_WITH_NVSHMEM = (0, 11)
#: Until then the targets were named after a minor release.
_FIRST_WITH_MAJOR_TARGETS = (0, 8)
_MINOR_TARGETS = {11: "cuda118", 12: "cuda120"}
_TEST_HEX = "GPU_IMAGES_TEST_HEX"


class Recipe(Component):
    def wheels(self, choice: Choice) -> list[str]:
        wanted = super().wheels(choice)
        if numbers(choice.version or "") >= _FIRST_WITH_NVSHMEM:
            # XLA links nvshmem_transport_ibrc.so.3, whose number later releases raised.
            wanted += [wheel("nvshmem", choice.cuda) + "==3.3.*", wheel("nccl", choice.cuda) + ">=2.27"]
        return wanted

    def env(self, image: Locked) -> Mapping[str, str]:
        by_major = numbers(image.version or "") >= _FIRST_WITH_MAJOR_TARGETS
        target = f"cuda{image.major}" if by_major else _MINOR_TARGETS[image.major]
        return {"XLA_TARGET": target, **super().env(image), "EXLA_READY_FOR": image.version or ""}

    def steps(self, image: Locked) -> list[Step]:
        compile_nif = (
            "g++ -std=c++17 -shared -fPIC -I/opt/python/lib/erlang/usr/include "
            f"-DCUDNN_MAJOR={numbers(image.cudnn or '')[0]} /opt/exla/cudnn_nif.cpp -o /opt/exla/cudnn_nif.so -ldl"
        )
        steps = [Copy(("exla/",), "/opt/exla/"), Run((compile_nif, "ln -s /opt/exla/cudnn-version /usr/local/bin/"))]
        if numbers(image.version or "") >= _FIRST_WITH_NVSHMEM:
            plugins = (f"/usr/local/cuda/lib64/nvshmem_{name}.so.3" for name in ("bootstrap_uid", "transport_ibrc"))
            comment = 'XLA links these two by name, and ldconfig indexes only names that start with "lib".'
            steps.append(Run((f"ln -s {' '.join(plugins)} /usr/lib/",), comment=comment))
        return steps

    def probe_extras(self, *, gpu: bool, arch: str) -> Extras:
        """The step through EXLA itself downloads from Hex, so it runs only on request, and only then has a network."""
        return Extras(env={_TEST_HEX: "1"}, network=True) if os.environ.get(_TEST_HEX) == "1" else Extras()
