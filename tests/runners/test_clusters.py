"""Starts a real Kubernetes and a real Slurm, and runs the tests of `inside/` beside each."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.paths import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.geteuid() != 0, reason="A cluster needs root.")]


def run_beside(engine, cluster, file, programs):
    path = f"{ROOT}/.tools/clusters/bin:{os.environ['PATH']}:/usr/sbin"
    if missing := [program for program in programs if not shutil.which(program, path=path)]:
        pytest.skip(f"{missing[0]} is not installed.")
    command = [*cluster, sys.executable, "-m", "pytest", "-q", f"tests/runners/inside/{file}"]
    env = os.environ | {"PATH": path, "DOCKER_HOST": engine.facts.address}
    assert subprocess.run(command, cwd=ROOT, env=env).returncode == 0


def test_kubernetes(engine, small_image, base_image):
    run_beside(engine, [ROOT / "scripts/with-kubernetes.sh", base_image], "kubernetes.py", ["kubelet", "etcd", "ctr"])


def test_slurm(engine, small_image):
    run_beside(engine, [ROOT / "scripts/with-slurm.sh"], "slurm.py", ["apptainer", "sshd"])
