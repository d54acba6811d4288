from typing import Any


def facts(tensorflow: Any) -> "dict[str, Any]":
    return {"cuda": tensorflow.test.is_built_with_cuda(), "gpus": len(tensorflow.config.list_physical_devices("GPU"))}
