import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from generator.distribution import retrying
from generator.engine import Engine
from tests.publish.fixtures import *  # noqa: F403
from tests.publish.gateway import Gateway
from tests.publish.workshop import Workshop

BACKOFF = retrying._backoff


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch):
    """No test sees the developer's logins or another test's evidence, or waits out a backoff."""
    (tmp_path / "docker").mkdir()
    (tmp_path / "docker/config.json").write_text('{"auths": {}}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))
    monkeypatch.setenv("GPU_IMAGES_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(retrying, "_backoff", lambda state: 0)


@pytest.fixture
def real_backoff(own_settings, monkeypatch):
    """For real races in the registry, which outlast any number of attempts made with no wait."""
    monkeypatch.setattr(retrying, "_backoff", BACKOFF)


@pytest.fixture
def docker_config(tmp_path):
    return lambda **config: (tmp_path / "docker/config.json").write_text(json.dumps(config))


@pytest.fixture
def gateways(registry):
    """Starts a gateway on each call."""
    started = []

    def start(certificate=None):
        started.append(Gateway(registry, certificate))
        return started[-1]

    yield start
    for gateway in started:
        gateway.shutdown()
        gateway.server_close()


@pytest.fixture
def gateway(gateways):
    return gateways()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A self-signed certificate for 127.0.0.1, and its key."""
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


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
