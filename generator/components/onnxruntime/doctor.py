from typing import Any


def facts(onnxruntime: Any) -> "dict[str, Any]":
    cuda = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    if cuda and hasattr(onnxruntime, "preload_dlls"):
        onnxruntime.preload_dlls()
    return {"cuda": cuda}
