"""vLLM: PyTorch's checks, its own extensions, a kernel compiled by FlashInfer, and tokens from a tiny model."""

from __future__ import annotations

import ctypes
import os
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any, Sequence

import pytorch_probe
from harness import Run, main
from verdicts import Failure, NotRun

_EXTENSIONS = (
    "vllm._C_stable_libtorch",
    "vllm._moe_C_stable_libtorch",
    "vllm.vllm_flash_attn._vllm_fa2_C",
    "vllm.vllm_flash_attn._vllm_fa3_C",
)
_DRIVER_STUB = "/usr/local/cuda/lib64/stubs/libcuda.so"
_SETTINGS = {
    # The engine runs in this process, so that the report shows its errors and its libraries.
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    # Nothing leaves the machine.
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "HF_HUB_OFFLINE": "1",
}
#: It includes what FlashInfer's sampler does, with CUB, which refuses an nvcc of another release than the headers.
#: It calls the driver too, as FlashInfer's attention kernels do.
_KERNEL = """
#include <cuda.h>
#include <flashinfer/sampling.cuh>

__global__ void add_thread_numbers(int* total) {
  using Reduce = cub::BlockReduce<int, 128>;
  __shared__ Reduce::TempStorage storage;
  int sum = Reduce(storage).Sum(static_cast<int>(threadIdx.x));
  if (threadIdx.x == 0) *total = sum;
}

extern "C" int launch(int* total) {
  add_thread_numbers<<<1, 128>>>(total);
  cudaError_t error = cudaGetLastError();
  return error ? static_cast<int>(error) : static_cast<int>(cuCtxSynchronize());
}
"""
#: The second is longer than a block of the key-value cache.
PROMPTS = ([5, 17, 300, 42], list(range(100, 140)))
NEW_TOKENS = 16
#: Of a log-probability, between float16 and float32.
TOLERANCE = 0.1


def probe(run: Run) -> None:
    pytorch_probe.probe(run)
    with tempfile.TemporaryDirectory() as folder:
        # With empty caches, everything is compiled as at a first start.
        os.environ.update(_SETTINGS, FLASHINFER_WORKSPACE_BASE=folder, VLLM_CACHE_ROOT=folder)
        if not run.gpu:
            os.environ["FLASHINFER_CUDA_ARCH_LIST"] = "9.0"
        with run.check("import vllm"):
            import vllm

            run.record(version=vllm.__version__)
        with run.check("extensions"):
            import_extensions(run)
        with run.check("engine import"):
            if run.emulator:
                raise NotRun("it takes minutes on an emulated CPU")
            import_module("vllm.entrypoints.llm")
        with run.check("FlashInfer kernel"):
            compile_a_kernel(run, Path(folder))
        if run.gpu:
            with run.check("generate"):
                generate(run, f"{folder}/model")


def import_extensions(run: Run) -> None:
    """They link the driver. With no GPU, the toolkit's stub takes its place."""
    if not run.gpu:
        if not os.path.exists(_DRIVER_STUB):
            raise NotRun("there is no stub of the driver to load them with")
        ctypes.CDLL(_DRIVER_STUB)
    for name in _EXTENSIONS:
        import_module(name)


def compile_a_kernel(run: Run, folder: Path) -> None:
    """Compiles, links and loads it as FlashInfer does its own. On a GPU it runs too."""
    if run.emulator:
        raise NotRun("the compiler would not run on the emulated CPU")
    import torch
    from flashinfer.jit.core import gen_jit_spec

    source = folder / "probe.cu"
    source.write_text(_KERNEL)
    module = gen_jit_spec("probe", [source])
    module.build(verbose=False, need_lock=True)
    library = ctypes.CDLL(str(module.get_library_path()))
    if run.gpu:
        total = torch.zeros(1, dtype=torch.int32, device="cuda")
        error = library.launch(ctypes.c_void_p(total.data_ptr()))
        if error:
            raise Failure("probe-failed", f"The compiled kernel ended with CUDA error {error}")
        if total.item() != sum(range(128)):
            raise Failure("wrong-result", f"The compiled kernel gives {total.item()}, not {sum(range(128))}")


def tiny_model(folder: str) -> Any:
    """Saves a Llama of two layers with random float16 weights, and returns it in float32, on the CPU."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=512,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=128,
        initializer_range=0.1,  # With the usual 0.02, all tokens would be about as likely.
    )
    LlamaForCausalLM(config).half().save_pretrained(folder)
    return LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32)


def reference_rows(model: Any, prompt: Sequence[int], tokens: Sequence[int]) -> list[list[float]]:
    """Gives, for each generated token, the log-probabilities of all that could have stood in its place."""
    import torch

    with torch.no_grad():
        logits = model(torch.tensor([[*prompt, *tokens]])).logits[0, len(prompt) - 1 : -1]
    rows: list[list[float]] = logits.log_softmax(-1).tolist()
    return rows


def compare(tokens: Sequence[int], reported: Sequence[float], rows: Sequence[Sequence[float]], top_k: int) -> float:
    """Returns the largest difference. Rounding may swap two tokens that are all but equally likely, so each must be
    as likely as the reference's `top_k`, within the tolerance."""
    if len(tokens) != NEW_TOKENS:
        raise Failure("wrong-result", f"vLLM generated {len(tokens)} tokens, not {NEW_TOKENS}")
    differences = []
    for at, token in enumerate(tokens):
        expected = rows[at][token]
        if expected < sorted(rows[at])[-top_k] - TOLERANCE:
            raise Failure("wrong-result", f"Token {at + 1} is {token}, which is not in the reference's top {top_k}")
        differences.append(abs(reported[at] - expected))
        if not differences[-1] <= TOLERANCE:
            message = f"Token {at + 1} has the log-probability {reported[at]:.3f}; the reference has {expected:.3f}"
            raise Failure("wrong-result", message)
    return max(differences)


def generate(run: Run, folder: str) -> None:
    """Starts the engine with its default compiler, CUDA graphs and attention. Transformers is the reference."""
    from vllm import LLM, SamplingParams
    from vllm.platforms import current_platform

    run.require_gpu(current_platform.is_cuda())
    reference = tiny_model(folder)
    engine = LLM(
        folder,
        skip_tokenizer_init=True,
        dtype="float16",
        max_model_len=128,
        max_num_seqs=4,
        gpu_memory_utilization=0.1,
        kv_cache_memory_bytes=16 << 20,
    )
    differences = []
    # Greedy, and then through FlashInfer's sampler.
    for top_k, temperature in ((1, 0.0), (3, 1.0)):
        sampling = SamplingParams(
            temperature=temperature, top_k=top_k, max_tokens=NEW_TOKENS, ignore_eos=True, logprobs=0, detokenize=False
        )
        answers = engine.generate([{"prompt_token_ids": prompt} for prompt in PROMPTS], sampling, use_tqdm=False)
        for number, prompt in enumerate(PROMPTS):
            output = answers[number].outputs[0]
            tokens = list(output.token_ids)
            reported = [output.logprobs[at][token].logprob for at, token in enumerate(tokens)]
            differences.append(compare(tokens, reported, reference_rows(reference, prompt, tokens), top_k))
    run.record(generated_tokens=len(differences) * NEW_TOKENS, logprob_difference=round(max(differences), 4))


if __name__ == "__main__":
    main(probe)
