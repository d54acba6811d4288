from pkgutil import iter_modules
from typing import Any


def facts(jax: Any) -> "dict[str, Any]":
    gpus = sum(device.platform == "gpu" for device in jax.devices())
    return {"cuda": bool(gpus) or any(module.name.startswith("jax_cuda") for module in iter_modules()), "gpus": gpus}
