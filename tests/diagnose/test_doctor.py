"""`doctor` on made-up hosts: nvidia-smi is a script, and the CUDA libraries are tiny real ones."""

import json
import os
import subprocess
import sys

import pytest

from generator.diagnose.explain import explain_text
from generator.diagnose.privacy import scrubbed

SMI = """#!/bin/sh
case "$*" in
  *compute_cap*) echo "NVIDIA GeForce RTX 3090, 8.6, 550.54.14, 24576"; echo "Tesla T4, 7.5, 550.54.14, 15360" ;;
  *) echo "| NVIDIA-SMI 550.54.14   Driver Version: 550.54.14   CUDA Version: 12.4 |" ;;
esac
"""
OLD_SMI = """#!/bin/sh
case "$*" in
  *compute_cap*) echo 'Field "compute_cap" is not a valid field to query.'; exit 2 ;;
  *query*) echo "Tesla K80, 470.82.01, [N/A]" ;;
esac
"""
TORCH = """
import ctypes, types
__version__ = "2.9.0"
for name in {loads}:
    ctypes.CDLL(name)
version = types.SimpleNamespace(cuda={cuda})
cuda = types.SimpleNamespace(device_count=lambda: {gpus}, is_available=lambda: True)
_C = types.SimpleNamespace(_cuda_getArchFlags=lambda: {code!r})
backends = types.SimpleNamespace(cudnn=types.SimpleNamespace(version=int))
"""
PARTS = ("graph", "ops", "cnn", "adv", "heuristic", "engines_precompiled", "engines_runtime_compiled")


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def library(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["gcc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source, text=True, check=True)
    return path


def cudnn(folder, number, parts=PARTS):
    for part in parts:
        write(folder / f"libcudnn_{part}.so.9")
    return library(folder / "libcudnn.so.9", f"long cudnnGetVersion() {{ return {number}; }}")


def header(path, major, minor, patch):
    write(path, f"#define CUDNN_MAJOR {major}\n#define CUDNN_MINOR {minor}\n#define CUDNN_PATCHLEVEL {patch}\n")


class Machine:
    def __init__(self, cli, home):
        self.cli, self.home, self.site = cli, home, home / "venv/site-packages"
        # Hides NVML and a real nvidia-smi, so that these tests mean the same on a GPU host.
        write(self.site / "pynvml.py", "raise ImportError")
        self.smi(SMI)

    def smi(self, script):
        write(self.home / "bin/nvidia-smi", script)

    def torch(self, loads=(), cuda="'12.8'", gpus=2, code="sm_75 sm_80"):
        write(
            self.site / "torch/__init__.py", TORCH.format(loads=list(map(str, loads)), cuda=cuda, gpus=gpus, code=code)
        )

    def doctor(self, *arguments, **env):
        own = {
            "HOME": str(self.home),
            "PATH": f"{self.home}/bin:{os.environ['PATH']}",
            "PYTHONPATH": str(self.site),
            "DOCKER_HOST": f"unix://{self.home}/none.sock",
        }
        return self.cli("doctor", *arguments, env=own | {name: str(value) for name, value in env.items()})

    def report(self, **env):
        result = self.doctor("--json", **env)
        report = json.loads(result.stdout)
        assert result.returncode == any(finding["severity"] == "error" for finding in report["findings"])
        assert all(finding["remedy"] for finding in report["findings"])
        return report

    def faults(self, **env):
        return {(finding["code"], finding["severity"]) for finding in self.report(**env)["findings"]}


@pytest.fixture
def machine(cli, tmp_path):
    return Machine(cli, tmp_path / "ada")


def test_it_keeps_ceiling_toolkit_and_loaded_library_apart(machine):
    write(machine.home / "cuda-11.8/version.json", '{"cuda": {"version": "11.8.0"}}')
    runtime = library(machine.site / "libcudart.so.12", "int cudaRuntimeGetVersion(int *v) { *v = 12080; return 0; }")
    machine.torch(loads=[runtime])
    report = machine.report()
    assert [(gpu["capability"], gpu["memory_mib"]) for gpu in report["gpus"]] == [("8.6", 24576), ("7.5", 15360)]
    assert (report["driver"]["version"], report["driver"]["cuda_ceiling"]) == ("550.54.14", "12.4")
    assert {"version": "11.8.0", "path": "~/cuda-11.8", "nvcc": False} in report["toolkits"]
    (torch,) = report["python"]["frameworks"]
    assert torch["libraries"] == [
        {"name": "libcudart", "version": "12.8", "path": "~/venv/site-packages/libcudart.so.12"}
    ]
    assert not [finding for finding in report["findings"] if finding["severity"] == "error"]
    text = machine.doctor().stdout
    assert all(fact in text for fact in ("Tesla T4, compute capability 7.5", "12.4 (nvidia-smi", "libcudart 12.8"))


def test_a_slurm_job_without_a_gpu_is_told_what_pyxis_needs(machine):
    machine.smi("#!/bin/sh\necho 'No devices were found'; exit 6")
    (finding,) = [each for each in machine.report(SLURM_JOB_ID=7)["findings"] if each["code"] == "gpu-not-exposed"]
    assert "NVIDIA_VISIBLE_DEVICES=all" in finding["remedy"]
    assert "NVIDIA_VISIBLE_DEVICES=all" in explain_text("RuntimeError: Found no NVIDIA driver on your system")[0].remedy


def test_it_finds_every_cudnn(machine):
    write(machine.site / "nvidia/cudnn/lib/libcudnn.so.9")
    (machine.site / "nvidia_cudnn_cu12-9.10.2.21.dist-info").mkdir()
    conda = machine.home / "miniforge3/envs/old"
    (conda / "lib/libcudnn.so.8").symlink_to(write(conda / "lib/libcudnn.so.8.9.7"))
    write(conda / "conda-meta/cudnn-8.9.7.29-h0_3.json", '{"files": ["lib/libcudnn.so.8.9.7"]}')
    write(machine.home / "cudnn-archive/lib/libcudnn.so")
    header(machine.home / "cudnn-archive/include/cudnn.h", 7, 6, 5)
    header(machine.home / "cuda/include/cudnn_version.h", 8, 1, 1)
    found = {(copy["version"], copy["origin"], copy["path"]) for copy in machine.report()["cudnn"]}
    assert {copy for copy in found if copy[2].startswith("~")} == {
        ("9.10.2.21", "pip", "~/venv/site-packages/nvidia/cudnn/lib/libcudnn.so.9"),
        ("8.9.7.29", "conda", "~/miniforge3/envs/old/lib/libcudnn.so.8.9.7"),
        ("7.6.5", "loose", "~/cudnn-archive/lib/libcudnn.so"),
        ("8.1.1", "loose", "~/cuda/include/cudnn_version.h"),
    }


def test_it_sees_a_cudnn_that_shadows_the_frameworks_own_and_is_incomplete(machine):
    cudnn(machine.site / "nvidia/cudnn/lib", 91002)
    other = cudnn(machine.home / "other", 90100, parts=PARTS[:2])
    machine.torch(loads=["libcudnn.so.9"])
    report = machine.report(LD_LIBRARY_PATH=other.parent)
    assert {"name": "libcudnn", "version": "9.1.0", "path": "~/other/libcudnn.so.9"} in report["python"]["libraries"]
    messages = {(finding["code"], finding["severity"]): finding["message"] for finding in report["findings"]}
    assert "~/other/libcudnn.so.9, which shadows" in messages["duplicate-library", "warning"]
    assert "libcudnn_heuristic.so.9" in messages["cudnn-missing", "error"]


@pytest.mark.parametrize(
    ("torch", "fault"),
    [
        ({"code": "sm_90 compute_90"}, ("gpu-arch-unsupported", "error")),
        ({"cuda": None, "gpus": 0}, ("cpu-only-build", "warning")),
        ({"gpus": 0}, ("gpu-not-exposed", "error")),
        ({"loads": ["libcublas.so.99"]}, ("cuda-library-missing", "error")),
        ({"cuda": "__import__('os').kill(__import__('os').getpid(), 4)"}, ("illegal-instruction", "error")),
        ({"cuda": "1 / 0"}, ("import-failed", "error")),
    ],
)
def test_it_names_what_is_wrong_with_a_framework(machine, torch, fault):
    machine.torch(**torch)
    assert fault in machine.faults()


def test_a_cuda_major_above_the_ceiling_needs_a_newer_driver(machine):
    runtime = library(machine.site / "libcudart.so.13", "int cudaRuntimeGetVersion(int *v) { *v = 13000; return 0; }")
    machine.torch(loads=[runtime], gpus=0)
    faults = machine.faults()
    assert ("driver-too-old", "error") in faults
    assert ("gpu-not-exposed", "error") not in faults


def test_it_names_what_is_wrong_with_the_driver(machine):
    assert ("gpu-not-exposed", "warning") in machine.faults(CUDA_VISIBLE_DEVICES="")
    stub = library(machine.home / "stubs/libcuda.so.1", "")
    assert ("driver-library-mismatch", "error") in machine.faults(LD_LIBRARY_PATH=stub.parent)
    machine.smi("#!/bin/sh\necho 'Failed to initialize NVML: Driver/library version mismatch'; exit 18")
    assert ("driver-library-mismatch", "error") in machine.faults()
    machine.smi(OLD_SMI)
    report = machine.report()
    assert report["gpus"] == [{"name": "Tesla K80", "capability": None, "memory_mib": None}]
    assert "driver-too-old" in {finding["code"] for finding in report["findings"]}


def test_a_host_with_no_gpu_and_no_engine_only_gets_warnings(machine):
    (machine.home / "bin/nvidia-smi").unlink()
    report = machine.report(PATH=machine.home / "bin")
    if report["driver"]["source"]:
        pytest.skip("this host has a driver in a place that cannot be hidden")
    severities = {finding["code"]: finding["severity"] for finding in report["findings"]}
    assert (report["gpus"], severities["gpu-not-exposed"], severities["no-engine"]) == ([], "warning", "warning")


def test_it_needs_no_docker_sdk(machine):
    write(machine.site / "docker.py", "raise ImportError")
    assert machine.report()["engine"]["failure"] == "The docker SDK is not installed."


def test_it_reports_the_engine(machine, engine):
    report = machine.report(DOCKER_HOST=engine.facts.address)
    assert report["engine"]["version"] == engine.facts.version
    assert "no-engine" not in {finding["code"] for finding in report["findings"]}


def test_the_report_is_fit_to_paste(machine):
    machine.torch(cuda="open(__import__('os').environ['HF_TOKEN'])")
    env = {"USER": "ada", "HF_TOKEN": "hf_0123456789", "LD_LIBRARY_PATH": "/scratch/ada/lib:/home/grace/lib"}
    for text in (machine.doctor(**env).stdout, machine.doctor("--json", **env).stdout):
        assert "/scratch/<user>/lib:/home/<user>/lib" in text
        assert "<secret>" in text
        assert not [private for private in ("/ada", "grace", "hf_0123456789") if private in text]


def test_scrubbing_spares_what_is_not_private(monkeypatch):
    monkeypatch.setenv("USER", "nvidia")
    assert scrubbed("/usr/local/nvidia/lib64 at ssh://me:pw@host") == "/usr/local/nvidia/lib64 at ssh://host"


def test_another_python_can_be_examined(machine):
    assert machine.doctor("--python", sys.executable).returncode == 0
    result = machine.doctor("--python", machine.home / "absent")
    assert result.returncode == 2
    assert "No such file" in result.stderr
