from typing import Any


def facts(cupy: Any) -> "dict[str, Any]":
    try:
        return {"cuda": True, "gpus": cupy.cuda.runtime.getDeviceCount()}
    except cupy.cuda.runtime.CUDARuntimeError:
        return {"cuda": True, "gpus": 0}
