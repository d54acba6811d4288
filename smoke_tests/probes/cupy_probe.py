"""CuPy: a convolution made of its own kernels and cuBLAS. It has no cuDNN, and computes nothing on the CPU."""

from __future__ import annotations

from itertools import product
from typing import Any

import reference
from harness import Run, flat, main
from verdicts import Failure, NotRun

_KERNEL = (
    '#include <cuda_fp16.h>\nextern "C" __global__ void twice(__half* x) { *x = __float2half(2 * __half2float(*x)); }'
)


def probe(run: Run) -> None:
    with run.check("import"):
        import cupy

        run.record(version=cupy.__version__)
    if run.gpu:
        convolve(run, cupy)
        # It links a CUDA runtime of its own statically. The image's CUDA is the one that compiles its kernels.
        run.record(cuda=".".join(map(str, cupy.cuda.nvrtc.getVersion())))
        run.record(peak_gpu_memory_bytes=cupy.get_default_memory_pool().total_bytes())
        return
    with run.check("compile"):
        compile_kernel(cupy)
    with run.check("convolution"):
        raise NotRun("CuPy computes only on a GPU")


def compile_kernel(cupy: Any) -> None:
    """CuPy compiles its kernels at run time, for which it needs NVRTC and CUDA's headers, but no GPU."""
    root = cupy.cuda.get_cuda_path()
    if not root:
        raise NotRun("CuPy names no CUDA folder while there is no GPU")
    nvrtc = cupy.cuda.nvrtc
    program = nvrtc.createProgram(_KERNEL, "probe.cu", (), ())
    try:
        nvrtc.compileProgram(program, [f"-I{root}/include"])
    except nvrtc.NVRTCError:
        raise Failure("cuda-library-missing", f"NVRTC cannot compile: {nvrtc.getProgramLog(program)}") from None


def convolve(run: Run, cupy: Any) -> None:
    pad = reference.PADDING
    height, width = reference.Y_SHAPE[2:]
    taps = list(product(*map(range, reference.W_SHAPE[2:])))

    def array(values: list[float], shape: tuple[int, ...], dtype: str) -> Any:
        return cupy.array(values, dtype).reshape(shape)

    def inputs(dtype: str) -> tuple[Any, Any]:
        x = cupy.pad(array(reference.X, reference.X_SHAPE, dtype), ((0, 0), (0, 0), (pad, pad), (pad, pad)), "constant")
        return x, array(reference.W, reference.W_SHAPE, dtype)

    def window(x: Any, row: int, column: int) -> Any:
        return x[:, :, row : row + height, column : column + width]

    def forward(dtype: str) -> list[float]:
        x, w = inputs(dtype)
        return flat(sum(cupy.einsum("nchw,kc->nkhw", window(x, r, s), w[:, :, r, s]) for r, s in taps))

    def backward(dtype: str) -> tuple[list[float], list[float]]:
        x, w = inputs(dtype)
        dy = array(reference.DY, reference.Y_SHAPE, dtype)
        dx, dw = cupy.zeros_like(x), cupy.zeros_like(w)
        for r, s in taps:
            window(dx, r, s)[...] += cupy.einsum("nkhw,kc->nchw", dy, w[:, :, r, s])
            dw[:, :, r, s] = cupy.einsum("nkhw,nchw->kc", dy, window(x, r, s))
        return flat(window(dx, pad, pad)), flat(dw)

    run.convolve(forward, backward, cudnn=False)


if __name__ == "__main__":
    main(probe)
