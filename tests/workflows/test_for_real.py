"""The workflows' own commands, in order, on the small image: a real engine, registry and cosign.

What differs from GitHub: `uses:` steps are left out, the checks are not started again from inside the tests,
`test` goes without `--gpu`, and a key signs, since keyless signing needs GitHub's identity.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from generator.engine import images
from generator.project.project import Project
from tests.support.paths import ROOT
from tests.workflows.actions import Run, shell

pytestmark = pytest.mark.slow

#: A name of its own keeps these builds off the developer's image, and off those of another run.
NAME = f"trial{os.getpid()}"
CHECKS = ("make lint", "make test")


@pytest.fixture
def checkout(tmp_path, engine, cli):
    """A git repository whose matrix is the small image, which its last commit added."""
    folder = tmp_path / "checkout"
    for name in (".github", "scripts", "docs"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("generator", "smoke_tests"):
        (folder / name).symlink_to(ROOT / name)
    shutil.copy(ROOT / "Makefile", folder)
    shutil.copy(ROOT / "generator/starter/publish.yml", folder / "starter.yml")
    (folder / ".venv").symlink_to(sys.prefix)
    entry = {"framework": "onnxruntime", "cuda": "none", "python": "3.12", "arch": engine.facts.arch, "name": NAME}
    (folder / "images.yaml").write_text(json.dumps({"schema": 1, "images": [entry]}))
    for command in ("lock", "render"):
        done = cli(command, cwd=folder)
        assert done.returncode == 0, done.stderr
    subprocess.run([sys.executable, "-m", "scripts.reference"], cwd=folder, check=True)
    git = "git -c user.name=test -c user.email=test@example.com"
    history = f"git init -q && {git} commit -qm 1 --allow-empty && git add dockerfiles && {git} commit -qm 2"
    subprocess.run(history, shell=True, cwd=folder, check=True)
    yield folder
    images.remove(engine, Project.load(folder / "images.yaml").images[0].reference)


@pytest.fixture
def run(checkout, repository, tmp_path, engine):
    path = os.pathsep.join([str(Path(sys.executable).parent), str(ROOT / ".tools/bin"), os.environ["PATH"]])
    base = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT), "COSIGN_PASSWORD": "", "RUNNER_ENVIRONMENT": ""}
    base["DOCKER_HOST"] = engine.facts.address
    subprocess.run(["cosign", "generate-key-pair"], cwd=tmp_path, env=base, check=True)

    def execute(script, env, runner):
        print(f"$ {script}", flush=True)
        if script in CHECKS or "pip" in script or script == "make ci-propose":
            return True, {}
        script = script.replace("test --gpu", "test").replace("gpu-images ", "python -m generator ")
        # The virtual environment is the one that runs this test, and must not be remade.
        script = script.replace("make ", "make --old-file=.venv/.installed ")
        # Evidence stays on the machine that tested.
        env |= {"GPU_IMAGES_HOME": str(tmp_path / ("builder" if "ID" in env else f"on-{runner}"))}
        return shell(script, base | env | ({"REPOSITORY": repository} if env.get("TOOL") else {}), checkout, tmp_path)

    def start(workflow, event, inputs=None, *, succeeds=True):
        github = {"event_name": event, "ref": "refs/heads/main", "event": {"repository": {"visibility": "public"}}}
        secrets = {"COSIGN_PRIVATE_KEY": (tmp_path / "cosign.key").read_text()}
        variables = {"IMAGE_REPOSITORY": repository, "GPU_IMAGES_URL": "installed"}
        started = Run(checkout, execute, {"github": github, "vars": variables, "secrets": secrets})
        assert started.workflow(workflow, inputs) == succeeds, started.results
        return started.results

    start.verify = lambda reference: execute(f"gpu-images verify --key {tmp_path}/cosign.pub {reference}", {}, "")[0]
    return start


def wheel_layers(image):
    history = json.loads(image.source.raw_config(image))["history"]
    steps = [step.get("created_by", "") for step in history if not step.get("empty_layer")]
    return [layer for layer, step in zip(image.diff_ids, steps, strict=True) if "image-layer wheels" in step]


def test_a_pull_request_passes_once_its_image_has_evidence(run, checkout):
    results = run(".github/workflows/pull-request.yml", "pull_request", succeeds=False)
    assert (results["image"], results["evidence"]) == (["success"], ["failure"])

    for script in ("scripts.matrix", "scripts.reference"):
        subprocess.run([sys.executable, "-m", script], cwd=checkout, check=True)
    assert run(".github/workflows/pull-request.yml", "pull_request")["evidence"] == ["success"]


def test_weekly_run_ends_in_a_signed_tag_and_a_catalog(run, cli, checkout, engine):
    (lock,) = checkout.glob("dockerfiles/*/lock.json")
    lock.write_text(re.sub(r'"refreshed": "[^"]*"', '"refreshed": "2020-01-01"', lock.read_text()))
    assert cli("build", cwd=checkout).returncode == 0
    (image,) = Project.load(checkout / "images.yaml").images
    before = images.inspect(engine, image.reference)
    wheels = wheel_layers(before)

    results = run(".github/workflows/publish.yml", "schedule")
    after = images.inspect(engine, image.reference)
    assert after.digest != before.digest
    assert wheel_layers(after) == wheels != []
    assert [results[job] for job in ("stage", "promote", "catalog", "upgrade")] == [["success"]] * 4
    picked = cli("pick", "--catalog=site", "--gpu=none", "--arch", engine.facts.arch, "--json", cwd=checkout)
    (best,) = json.loads(picked.stdout)["images"]
    assert best["levels"] == {"static": "passed", "cpu": "passed", "old-cpu": "passed", "gpu": "not-applicable"}
    assert best["requirements"] == "measured"
    assert run.verify(best["image"])


def test_the_gpu_job_hands_its_evidence_on(run, checkout, repository):
    """The small image needs no GPU, so this shows the job's way through the registry and nothing about a GPU."""
    (image,) = Project.load(checkout / "images.yaml").images
    inputs = {"id": image.id, "arch": image.spec.arch, "repository": repository, "publish": True, "gpu-runner": "box"}
    assert run(".github/workflows/image.yml", "push", inputs) == {
        job: ["success"] for job in ("stage", "gpu", "promote")
    }


@pytest.mark.parametrize("workflow", [".github/workflows/publish.yml", "starter.yml"])
def test_an_image_with_a_secret_is_not_uploaded(run, checkout, cli, repository, capfd, workflow):
    subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", checkout / "deploy.pem"], check=True)
    matrix = json.loads((checkout / "images.yaml").read_bytes())
    matrix["images"][0]["copy"] = ["deploy.pem"]
    (checkout / "images.yaml").write_text(json.dumps(matrix))
    assert cli("render", cwd=checkout).returncode == 0

    assert run(workflow, "push", succeeds=False)["image"] == ["failure"]

    assert "baked-secret" in capfd.readouterr().out
    host, _, name = repository.partition("/")
    assert name not in httpx.get(f"http://{host}/v2/_catalog", trust_env=False).json()["repositories"]


def test_starter_workflow(run, repository, checkout, cli, capfd):
    (lock,) = checkout.glob("dockerfiles/*/lock.json")
    committed = re.sub(r'"refreshed": "[^"]*"', '"refreshed": "2020-01-01"', lock.read_text())

    def check_out():
        """The workflow refreshes the base, and does not commit that."""
        lock.write_text(committed)
        assert cli("render", cwd=checkout).returncode == 0

    check_out()
    assert run("starter.yml", "push")["image"] == ["success"]
    assert run.verify(f"{repository}:{NAME}-cpu")
    assert "$ gpu-images build" in capfd.readouterr().out

    check_out()
    assert run("starter.yml", "push")["image"] == ["success"]
    assert "$ gpu-images build" not in capfd.readouterr().out

    matrix = json.loads((checkout / "images.yaml").read_bytes())
    for change in ({"env": {"A": "1"}}, {"checks": [{"name": "new", "run": ["true"]}]}):
        (checkout / "images.yaml").write_text(json.dumps(matrix | {"images": [matrix["images"][0] | change]}))
        done = cli("status", "--check", "--repository", repository, cwd=checkout)
        assert (done.returncode, done.stderr) == (1, "")
