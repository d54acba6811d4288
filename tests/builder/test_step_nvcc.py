"""nvcc for a step that compiles, with no GPU present."""

import base64
import io
import secrets
from dataclasses import replace

import pytest

from generator.binaries.elf import read_elf
from generator.builder.plan import make_plan
from generator.components.steps import RunOwn
from generator.core.errors import InputError
from generator.engine import images
from generator.locking.files import FileRecorder
from generator.matrix.spec import OwnStep
from generator.project.lock import Wheel
from generator.project.project import Target
from tests.support.source_packages import write_tree
from tests.support.workspace import ARCH, shell, shipped

KERNEL = """
#include <cuda_fp16.h>
#include <cub/cub.cuh>
#include <cudnn.h>
__global__ void twice(__half *x) { x[threadIdx.x] = __hadd(x[threadIdx.x], x[threadIdx.x]); }
extern "C" int cudnn() { return cudnnGetVersion() > 0; }
"""
CMAKE = """cmake_minimum_required(VERSION 3.18)
project(twice CUDA CXX)
find_package(CUDAToolkit REQUIRED)
add_library(twice SHARED twice.cu)
target_link_libraries(twice CUDA::cublas cudnn)
"""


def commands(workspace, pattern, steps, **keys):
    """The commands of an entry's steps, on a shipped lock to which an nvcc is added."""
    (image,) = shipped().select([pattern])
    workspace.write({"framework": image.spec.framework, "steps": steps} | keys)
    lock = replace(image.lock, step_wheels=(Wheel("nvidia-cuda-nvcc", "13.2.86", "0" * 64, 1),))
    plan = make_plan(Target(workspace.images[0].spec, lock), workspace.path)
    return [step.command for step in plan.steps if isinstance(step, RunOwn)]


def test_only_the_steps_that_compile_get_nvcc(workspace):
    write_tree(workspace.path, {"ops/a.cu": "", "text/a.txt": "", "build.sh": "python setup.py build", "get.sh": "ls"})
    compiling = [
        "nvcc a.cu",
        "pip install --no-build-isolation flash-attn",
        {"run": "sh ops/go", "inputs": ["ops"]},
        {"run": "sh build.sh", "inputs": ["build.sh"]},
        {"run": "./configure-and-build", "tools": ["nvcc"]},
    ]
    others = ["python -m nltk.downloader punkt", {"run": "sh get.sh", "inputs": ["get.sh", "text"]}]
    found = commands(workspace, "pytorch-*-cuda13.2*-amd64", [*compiling, *others], gpus=["T4", "H100"])
    assert [" --nvcc " in command for command in found] == [True] * len(compiling) + [False] * len(others)
    for word in ("--tool=g++", "TORCH_CUDA_ARCH_LIST=7.5;9.0", "CUDAARCHS=75;90", "FORCE_CUDA=1", "code=sm_90"):
        assert word in found[4] and word not in found[5]
    assert "--tool=nvcc" not in found[4]


def test_an_image_with_its_own_nvcc_or_with_no_cuda_is_lent_none(workspace):
    steps = [{"run": "make", "tools": ["nvcc"]}]
    (with_devel,) = commands(workspace, "cuda13.2*-amd64", steps, devel=True, gpus=["T4"])
    (for_cpu,) = commands(workspace, "onnxruntime-*-cpu-*-amd64", steps, cuda="none")
    assert "CUDAARCHS=75" in with_devel
    assert "nvcc" not in with_devel + for_cpu


def test_cuda_11_has_no_nvcc():
    (image,) = shipped().select(["pytorch-2.0.1-*"])
    asking = Target(replace(image.spec, steps=(OwnStep(("make",), tools=("nvcc",)),)), image.lock)
    with pytest.raises(InputError, match=r"nvcc from CUDA 12\.0, and this is 11\.7"):
        FileRecorder(shipped(), None, is_refreshing=False).recorded(asking)


def shipped_entry(workspace, pattern):
    if not (found := shipped().matching(f"{pattern}-{ARCH}")):
        pytest.skip(f"no such image for {ARCH}")
    workspace.borrow(found[0].id)
    axes = ("framework", "cuda", "cudnn", "python", "arch")
    return {key: getattr(found[0].spec, key) for key in axes if getattr(found[0].spec, key)}, found[0].lock


@pytest.mark.slow
@pytest.mark.parametrize(("pattern", "nvcc"), [("cuda12*", "cuda-nvcc-tools"), ("cuda13.2*", "nvidia-cuda-nvcc")])
def test_locking_nvcc_moves_no_pin(workspace, pattern, nvcc):
    entry, before = shipped_entry(workspace, pattern)
    workspace.write(entry | {"steps": ["make"]})
    assert not workspace.images[0].is_fully_locked
    workspace.run("lock")
    lock = workspace.images[0].lock
    versions = {package.name: package.version for package in (*lock.step_wheels, *lock.step_conda)}
    assert versions[nvcc].startswith(f"{lock.cuda}.")
    assert replace(lock, step_wheels=(), step_conda=()) == before
    workspace.write(entry)
    workspace.run("lock")
    assert workspace.images[0].lock == before


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["cuda12*", "cuda13.2*"])
def test_a_step_compiles_for_the_entrys_gpus_and_leaves_no_compiler(workspace, engine, pattern):
    entry, _ = shipped_entry(workspace, pattern)
    write_tree(workspace.path, {"src/twice.cu": KERNEL, "src/CMakeLists.txt": CMAKE})
    listing = "find /usr/local/cuda | sort"
    run = """nvcc $NVCC_GENCODE -shared -Xcompiler=-fPIC src/twice.cu -lcudnn -o by-hand.so
        cmake -S src -B /tmp/build; cmake --build /tmp/build; mv /tmp/build/libtwice.so by-cmake.so; rm -r /tmp/build"""
    steps = [f"{listing} >before", {"run": run, "inputs": ["src"], "tools": ["cmake"]}]
    entry |= {"name": f"test-nvcc{secrets.token_hex(3)}", "gpus": ["T4", "H100"]}
    workspace.write(entry | {"steps": steps})
    workspace.run("build")
    reference = workspace.images[0].reference
    try:
        for library in ("by-hand.so", "by-cmake.so"):
            call = f"python -c \"import ctypes; print(ctypes.CDLL('./{library}').cudnn())\""
            assert shell(engine, reference, call) == "1"
            content = base64.b64decode(shell(engine, reference, f"base64 {library}"))
            targets = read_elf(io.BytesIO(content), len(content)).gpu_code
            assert {target for target in targets if target.startswith("sm_")} == {"sm_75", "sm_90"}
        assert shell(engine, reference, f"{listing} | diff before -; command -v nvcc g++ cmake python3.11 || :") == ""
        assert [x for x in workspace.json("audit", reference)["findings"] if x["severity"] != "info"] == []

        workspace.write(entry | {"steps": ["rm /usr/local/cuda/lib64/libcudnn.so.*"]})
        assert "Step 1 of the entry changed CUDA." in workspace.run("build", status=1).stderr
    finally:
        images.remove(engine, reference)
