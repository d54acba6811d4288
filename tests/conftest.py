"""Fixtures for every test folder. The engine is real; in CI its absence is a failure."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from generator.builder.bootstrap import bootstrapped_base
from generator.core.errors import MachineError
from generator.engine import Engine
from generator.project.project import Project
from tests.support.paths import ROOT

# Fixtures that several folders share. A folder's conftest.py holds those of that folder alone.
pytest_plugins = [
    "tests.support.catalog_fixtures",
    "tests.support.engine_fixtures",
    "tests.support.gateway_fixtures",
    "tests.support.registry_fixtures",
    "tests.support.workspace_fixtures",
]

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_state(tmp_path_factory):
    """Keeps evidence, logs and downloads out of the developer's own state, and base images off the network."""
    cache = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPU_IMAGES_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("GPU_IMAGES_CACHE", os.environ.get("GPU_IMAGES_CACHE") or str(cache))
        patch.setenv("GPU_IMAGES_BOOTSTRAP", "1")
        patch.setenv("GPU_IMAGES_SKIP_APT", "1")
        yield
    shutil.rmtree(cache, ignore_errors=True)  # The slow tests put 16 GB there, and pytest keeps its last three runs.


@pytest.fixture(scope="session")
def cli():
    """Runs the command line as users do: `cli("list", "--json", cwd=folder, env={...}, input="...")`."""

    def run(*arguments, cwd=ROOT, env=None, **options):
        return subprocess.run(
            [sys.executable, "-m", "generator", *map(str, arguments)],
            cwd=cwd,
            env=os.environ | {"PYTHONPATH": str(ROOT)} | (env or {}),
            capture_output=True,
            text=True,
            **options,
        )

    return run


@pytest.fixture(scope="session")
def engine():
    try:
        return Engine.connect()
    except MachineError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(error.message)


@pytest.fixture(scope="session")
def base_image(engine):
    """The reference of a minimal Debian 12."""
    return bootstrapped_base(engine, "bookworm", engine.facts.arch)


@pytest.fixture(scope="session")
def small_image(engine, cli):
    """The reference of the shipped CPU-only ONNX Runtime image, built for this engine."""
    (image,) = Project.load(ROOT / "images.yaml").select([f"onnxruntime-*-cpu-*-{engine.facts.arch}"])
    result = cli("build", image.id, "--json")
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)["images"][0]["image"]  # Another checkout may have the plain name.
