"""PyTorch: conv2d and autograd, torch.compile, and NCCL."""

from __future__ import annotations

import math
import os
import re
import shutil
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import reference
from harness import Run, main
from verdicts import Failure, NotRun


def probe(run: Run) -> None:
    with run.check("import"):
        import torch

        run.record(version=str(torch.__version__))
    if run.gpu:
        with run.check("device"):
            if not torch.version.cuda:
                raise Failure("cpu-only-build", f"PyTorch {torch.__version__} was built without CUDA")
            torch.cuda.init()
            run.record(gpu_code=torch.cuda.get_arch_list())

    def tensor(values: list[float], shape: tuple[int, ...], dtype: str) -> Any:
        return torch.tensor(values, dtype=getattr(torch, dtype), device="cuda" if run.gpu else "cpu").reshape(shape)

    def values(result: Any) -> list[float]:
        run.require_gpu(result.is_cuda)
        # The product runs one of PyTorch's own kernels: cuDNN may serve a GPU that PyTorch has no code for.
        numbers: list[float] = (result.detach() * 1).flatten().tolist()
        return numbers

    graphs = {}

    def forward(dtype: str) -> list[float]:
        x = tensor(reference.X, reference.X_SHAPE, dtype).requires_grad_()
        w = tensor(reference.W, reference.W_SHAPE, dtype).requires_grad_()
        y = torch.nn.functional.conv2d(x, w, padding=reference.PADDING)
        graphs[dtype] = x, w, y
        return values(y)

    def backward(dtype: str) -> tuple[list[float], list[float]]:
        x, w, y = graphs[dtype]
        y.backward(tensor(reference.DY, reference.Y_SHAPE, dtype))
        return values(x.grad), values(w.grad)

    run.convolve(forward, backward)
    with run.check("numpy"):
        if not find_spec("numpy"):
            raise NotRun("NumPy is not installed")
        if torch.from_numpy(torch.arange(3).numpy() + 1).tolist() != [1, 2, 3]:
            raise Failure("wrong-result", "A tensor changed on its way to NumPy and back")
    with run.check("torch.compile"):
        compile_a_function(run, torch)
    if run.gpu:
        with run.check("NCCL all-reduce"):
            all_reduce(run, torch)
        run.record(peak_gpu_memory_bytes=torch.cuda.max_memory_allocated())


def why_no_compiler(run: Run, torch: Any) -> str | None:
    if not hasattr(torch, "compile"):
        return "it came with PyTorch 2.0"
    if run.emulator:
        return "the compiler would not run on the emulated CPU"
    if not any(map(shutil.which, (os.environ.get("CXX", "g++"), *(("gcc", "clang") if run.gpu else ())))):
        return "there is no compiler"
    if run.gpu and not find_spec("triton"):
        return "Triton is not installed"
    if run.gpu and torch.cuda.get_device_capability() < (7, 0):
        return "Triton needs compute capability 7.0"
    return None


def compile_a_function(run: Run, torch: Any) -> None:
    """Inductor writes C++ for the CPU, and a Triton kernel for the GPU."""
    if why_no_compiler(run, torch):
        raise NotRun(why_no_compiler(run, torch))
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # One kernel needs no pool of workers.
    try:
        compiled = torch.compile(lambda x: torch.sin(x) * 2 + 1, fullgraph=True)
    except RuntimeError as error:
        if re.search(r"Python 3\.\d+\+ not yet supported|not supported on Python", str(error)):
            raise NotRun("this PyTorch cannot compile on this Python") from error
        raise
    x = [number / 8 for number in range(64)]
    y = compiled(torch.tensor(x, device="cuda" if run.gpu else "cpu"))
    run.require_gpu(y.is_cuda)
    if not all(abs(got - (math.sin(x[at]) * 2 + 1)) < 1e-4 for at, got in enumerate(y.tolist())):
        raise Failure("wrong-result", "The compiled function gives other values than the reference")


def all_reduce(run: Run, torch: Any) -> None:
    """Sums a tensor over every GPU. With one, that still loads NCCL and sets up a communicator."""
    if not torch.distributed.is_available() or not torch.distributed.is_nccl_available():
        raise NotRun("this PyTorch was built without NCCL")
    count = torch.cuda.device_count()
    inputs = [torch.full((1024,), number + 1.0, device=f"cuda:{number}") for number in range(count)]
    outputs = [torch.zeros_like(each) for each in inputs]
    import_module("torch.cuda.nccl").all_reduce(inputs, outputs)
    if any(set(each.tolist()) != {count * (count + 1) / 2} for each in outputs):
        raise Failure("wrong-result", f"The sum over {count} GPUs is wrong")
    run.record(nccl_gpus=count)


if __name__ == "__main__":
    main(probe)
