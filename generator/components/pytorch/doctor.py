from typing import Any


def facts(torch: Any) -> "dict[str, Any]":
    facts = {"cuda": bool(torch.version.cuda), "gpus": torch.cuda.device_count() * torch.cuda.is_available()}
    if torch.version.cuda:
        facts["gpu_code"] = (torch._C._cuda_getArchFlags() or "").split()
        torch.backends.cudnn.version()  # Raises where the cuDNN in reach is not the one that it was built for.
    return facts
