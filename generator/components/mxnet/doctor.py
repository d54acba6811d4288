from typing import Any


def facts(mxnet: Any) -> "dict[str, Any]":
    return {"cuda": mxnet.runtime.Features().is_enabled("CUDA")}
