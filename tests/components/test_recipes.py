"""What the three recipes ask for, and what the shipped locks and folders hold."""

from dataclasses import replace

import pytest
from generator.components.recipe import Choice

from generator.components import recipe_for
from generator.lock.model import read_locks
from generator.matrix.spec import Spec
from tests.components.paths import ROOT

FOLDERS = ROOT / "dockerfiles"


def shipped(prefix):
    ((name, lock),) = ((name, lock) for name, lock in read_locks(FOLDERS).items() if name.startswith(prefix))
    return lock, {p.name: p.version for p in (*lock.wheels, *lock.conda)}, (FOLDERS / name / "Dockerfile").read_text()


@pytest.mark.parametrize(
    ("version", "cuda", "cudnn", "wheel", "from_conda"),
    [
        ("1.9.1", "11.7", "==8.5.0.*", "mxnet-cu117", False),
        ("1.9.1", "11.8", "==8.9.*", "mxnet-cu117", False),
        ("1.9.1", "11.7", "==8.1.*", "mxnet-cu112", True),
        ("1.9.1", "11.0", "==8.0.*", "mxnet-cu110", True),
        ("1.8.0", "11.2", "==8.1.0.*", "mxnet-cu112", True),
        ("1.8.0", "11.7", "==8.4.*", "mxnet-cu112", True),
    ],
)
def test_mxnet_takes_the_wheel_for_its_cudnn_and_cuda_from_one_source(version, cuda, cudnn, wheel, from_conda):
    recipe, choice = recipe_for("mxnet"), Choice(Spec("mxnet"), version, cuda, cudnn, "3.8")
    assert recipe.distribution(choice) == wheel
    assert bool(recipe.conda(choice)) == from_conda
    assert any(name.startswith("nvidia-") for name in recipe.wheels(choice)) != from_conda


@pytest.mark.parametrize(("prefix", "cudnn"), [("mxnet-1.9.1-", "8.5.0.96"), ("mxnet-1.8.0-", "8.1.0.77")])
def test_each_mxnet_has_its_own_cudnn_one_cublas_and_nccl(prefix, cudnn):
    lock, packages, _ = shipped(prefix)
    assert lock.cudnn == cudnn
    assert len({"cudatoolkit", "nvidia-cublas-cu11"} & packages.keys()) == 1
    assert {"nccl", "nvidia-nccl-cu11"} & packages.keys()
    assert packages["numpy"].startswith("1.23.")


def test_caffe_runs_on_the_libraries_that_it_was_compiled_against():
    lock, packages, _ = shipped("caffe-")
    compiled_against = {package.name: package for package in lock.builder}
    assert all(compiled_against[package.name] == package for package in lock.conda)
    assert not {"gxx", "gcc", "cuda-nvcc", "make", "libboost-headers"} & packages.keys()


@pytest.mark.parametrize(
    ("gpus", "code"),
    [((), "sm_60 sm_70 sm_80 sm_90 compute_90"), (("RTX 3090", "T4"), "sm_75 sm_86 compute_86")],
)
def test_caffe_is_compiled_for_the_entrys_gpus(gpus, code):
    assert recipe_for("caffe").variables(Spec("caffe", gpus=gpus), shipped("caffe-")[0])["gpu_code"] == code


def test_exla_has_the_releases_that_its_xla_links_by_name():
    lock, packages, dockerfile = shipped("exla-")
    assert packages["nvidia-cuda-nvrtc-cu12"].startswith("12.9.")
    assert packages["nvidia-nvshmem-cu12"].startswith("3.3.")
    assert 'XLA_TARGET="cuda12"' in dockerfile
    assert not recipe_for("exla").apt(lock)


@pytest.mark.parametrize(
    ("version", "cuda", "target", "nvshmem"),
    [("0.13.1", "13.0", "cuda13", True), ("0.10", "12.8", "cuda12", False), ("0.7", "11.8", "cuda118", False)],
)
def test_exla_follows_its_release(version, cuda, target, nvshmem):
    recipe, lock = recipe_for("exla"), replace(shipped("exla-")[0], version=version, cuda=cuda)
    assert recipe.env(Spec("exla"), lock)["XLA_TARGET"] == target
    assert any("nvshmem" in name for name in recipe.wheels(Choice(Spec("exla"), version, cuda, "", "3.12"))) == nvshmem
