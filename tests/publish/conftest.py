import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from generator.engine import Engine
from tests.distribution.fixtures import *  # noqa: F403
from tests.publish.fixtures import *  # noqa: F403
from tests.publish.workshop import Workshop


@pytest.fixture(scope="session")
def containerd_engine():
    """A new engine with the containerd image store, which has never seen an image."""
    script = Path(__file__).parents[2] / "scripts/second-engine.sh"
    folder = tempfile.mkdtemp(prefix="engine-", dir="/var/tmp")  # A socket's path must be short.
    try:
        subprocess.run([script, "start", folder], check=True)
        engine = Engine(f"unix://{folder}/docker.sock")
        assert engine.facts.containerd_store
        yield engine
    finally:
        subprocess.run([script, "stop", folder], check=True)
        shutil.rmtree(folder)


@pytest.fixture(params=["engine", pytest.param("containerd_engine", marks=pytest.mark.slow)])
def workshop(request, tmp_path, monkeypatch):
    """On each image store. Commands find its engine through DOCKER_HOST."""
    workshop = Workshop(tmp_path, request.getfixturevalue(request.param))
    monkeypatch.setenv("DOCKER_HOST", workshop.engine.facts.address)
    yield workshop
    workshop.clear()
