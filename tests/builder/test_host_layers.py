"""What the layers builder makes on the host, and what it leaves to the engine, on a real engine."""

import hashlib
import io
import random
import secrets
import zipfile
from dataclasses import replace

import pytest

from generator.builder import context, job, snapshot
from generator.builder.job import Builder, BuildJob, build
from generator.builder.layers.copy_steps import LARGE
from generator.builder.plan import make_plan
from generator.builder.snapshot import Snapshot
from generator.core import labels
from generator.core.files import write_atomically
from generator.engine import images
from generator.oci.store import Store
from tests.support.wheel_index import make_wheel
from tests.support.workspace import SMALL, shell


def write(home, files):
    for name, content in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(content)


def plan_of(workspace):
    return make_plan(workspace.images[0], workspace.path)


def built(engine, workspace, builder=Builder.LAYERS):
    return build(engine, BuildJob(plan_of(workspace), builder))


@pytest.fixture
def engine_builds(monkeypatch):
    """The steps of each build that the engine was asked for."""
    asked, real = [], job._run

    def run(engine, part, *others):
        asked.append(part.plan.steps)
        real(engine, part, *others)

    monkeypatch.setattr(job, "_run", run)
    return asked


def test_an_edit_moves_and_reads_nothing_of_a_large_file_and_builds_no_stage(
    engine, private, engine_builds, monkeypatch
):
    monkeypatch.setattr(snapshot, "SETTLED_AFTER_NS", 0)
    weights = random.Random(1).randbytes(LARGE)
    write(private.path, {"app/main.py": b"old", "app/weights.pt": weights, "app/.env": b"", ".dockerignore": b"*/.env"})
    private.write(private.entry | {"copy": ["app"], "env": {"A": "b"}})
    first = built(engine, private)

    write(private.path, {"app/main.py": b"newer"})
    read, real = [], Snapshot._open
    monkeypatch.setattr(Snapshot, "_open", lambda self, name: read.append(name) or real(self, name))
    engine_builds.clear()
    second = built(engine, private)
    images.remove(engine, first.digest)

    assert engine_builds == []
    assert set(read) == {"app/main.py"}
    (new,) = set(second.diff_ids) - set(first.diff_ids)
    assert Store().layer(new).blob.size < 1000
    said = shell(engine, second.digest, "ls -A app; cat app/main.py; echo; echo $A; sha256sum <app/weights.pt")
    assert said.split() == ["main.py", "weights.pt", "newer", "b", hashlib.sha256(weights).hexdigest(), "-"]
    assert second.labels[labels.SOURCE] == context.pack(context.gather(plan_of(private)), io.BytesIO())


def test_a_file_that_is_saved_all_the_time_is_built_under_the_hash_of_what_arrived(engine, private, monkeypatch):
    write(private.path, {"app.log": b"first"})
    private.write(private.entry | {"copy": ["app.log"]})
    real = Snapshot.add_to

    def save_then_add(*arguments):
        write(private.path, {"app.log": secrets.token_hex().encode()})
        real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Snapshot, "add_to", save_then_add)
        image = built(engine, private)
    assert image.labels[labels.SOURCE] != context.current_checksum(plan_of(private))
    write(private.path, {"app.log": shell(engine, image.digest, "cat app.log").encode()})
    assert image.labels[labels.SOURCE] == context.current_checksum(plan_of(private))


PLACES = r"find /srv /workspace /usr/local/etc /usr/lib/own /opt/user -printf '%p %y %m %U:%G %l\n' 2>&1 | sort || true"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("copy", "by_the_engine"),
    [
        (["app", "app:/srv/a/b/c", "run:/srv/x/y/run", "app:/usr/local/etc", "run:/srv/a/b/c/sub/file", "app:."], 0),
        (["app:/lib/own", "run:/opt/user"], 2),
    ],
    ids=["plain", "through-a-link-and-into-a-folder"],
)
def test_copies_have_the_owners_and_modes_that_docker_gives(engine, private, engine_builds, copy, by_the_engine):
    # New content, since the classic builder's cache does not notice where a dangling link leads.
    write(private.path, {"app/sub/file": secrets.token_bytes(), "run": secrets.token_bytes()})
    (private.path / "run").chmod(0o700)
    (private.path / "app/empty").mkdir()
    (private.path / "app/link").symlink_to("nowhere")
    private.write(private.entry | {"copy": copy})
    image = built(engine, private)
    assert sum(bool(getattr(steps[-1], "own_path", "")) for steps in engine_builds) == by_the_engine
    ours = shell(engine, image.digest, PLACES, user="0")
    images.remove(engine, private.images[0].reference)
    assert ours == shell(engine, built(engine, private, Builder.SDK).digest, PLACES, user="0")


def with_files(wheel, files, *, listed):
    """Adds files to a wheel. `listed` says whether its RECORD has them."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(wheel)) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in old.namelist():
            more = "".join(f"{path},,\n" for path in files) if listed and name.endswith("RECORD") else ""
            new.writestr(name, old.read(name) + more.encode())
        for name, content in files.items():
            new.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("added", "listed", "reason", "arrives"),
    [
        ("house_notes.txt", False, "its RECORD does not list exactly its files", "lib/python3.12/site-packages/"),
        # conda's Python has lib/terminfo as a link to share/terminfo.
        ("house_model-1.0.data/data/lib/terminfo/house_notes.txt", True, "Python comes with /opt/", "share/terminfo/"),
    ],
    ids=["unsupported-wheel", "overlap-with-python"],
)
def test_a_wheel_that_cannot_be_a_layer_is_installed_by_the_engine(
    engine, private, index, capsys, added, listed, reason, arrives
):
    name, plain = make_wheel("house-model", "1.0", payload=secrets.token_hex())
    content = with_files(plain, {added: "notes"}, listed=listed)
    index.wheels[name] = ("house-model", content)
    lock = private.images[0].lock
    wheel = replace(lock.wheels[-1], sha256=hashlib.sha256(content).hexdigest(), size=len(content))
    write_atomically(private.folder / "lock.json", replace(lock, wheels=(*lock.wheels[:-1], wheel)).dumps())

    image = built(engine, private)

    assert reason in capsys.readouterr().err
    script = (
        f"python -c 'import house_model'; test -L /opt/python/lib/terminfo; cat /opt/python/{arrives}house_notes.txt"
    )
    assert shell(engine, image.digest, script) == "notes"


@pytest.mark.slow
def test_a_setup_py_that_imports_the_framework_gets_it_from_the_images_layers(
    small, small_image, engine, tmp_path_factory
):
    state = tmp_path_factory.mktemp("state")
    setup = "import onnxruntime, setuptools\nsetuptools.setup(name='ours', version='1.' + '2')\n"
    setup += f"# {secrets.token_hex()}"
    write(small.path, {"lib/setup.py": setup.encode(), "app.py": b"old"})
    entry = SMALL | {"name": f"test-setup{secrets.token_hex(3)}", "arch": engine.facts.arch, "packages": ["./lib"]}
    small.write(entry)
    try:
        small.run("build", env={"GPU_IMAGES_HOME": str(state)})
        logs = "".join(log.read_text() for log in state.glob("logs/*.log"))
        assert "build-source describe" in logs and "build-source install" in logs
        assert "'onnxruntime==" not in logs
        (package,) = small.images[0].lock.sources
        assert "framework" in package.needs

        # Another layer below it, and other files of the user's, build the package no second time.
        small.write(entry | {"workdir": "/app", "copy": ["app.py"]})
        assert "build-source" not in small.run("build").stderr
    finally:
        images.remove(engine, small.images[0].reference)


@pytest.mark.slow
def test_an_edit_of_the_matrix_file_does_not_build_the_project_again(small, small_image, engine):
    setup = "import os, setuptools\nassert not os.path.exists('images.yaml')\n"
    setup += f"setuptools.setup(name='ours', version='1.0', py_modules=['ours'])  # {secrets.token_hex()}"
    write(small.path, {"setup.py": setup.encode(), "ours.py": b""})
    entry = SMALL | {"name": f"test-edit{secrets.token_hex(3)}", "arch": engine.facts.arch, "copy": ["."]}
    small.write(entry | {"packages": ["-e ."]})
    try:
        assert "build-source install" in small.run("build").stderr
        small.write(entry | {"packages": ["-e .", "tqdm"], "checks": [{"name": "loads", "run": ["true"]}]})
        assert "build-source install" not in small.run("build").stderr
        assert "loads" in shell(engine, small.images[0].reference, "cd /; python -m ours; cat /workspace/images.yaml")
        write(small.path, {"ours.py": b"# changed"})
        assert "build-source install" in small.run("build").stderr
    finally:
        images.remove(engine, small.images[0].reference)


@pytest.mark.parametrize("builder", [Builder.SDK, Builder.LAYERS])
def test_a_link_that_leads_out_of_the_context_is_copied_anew_when_it_changes(engine, private, builder):
    (private.path / "app").mkdir()
    # /var/run is a link, so the layers builder leaves this copy to the engine.
    private.write(private.entry | {"copy": [{"from": "app", "to": "/var/run/app"}]})
    for version in ("/models/v1", "/models/v2"):
        (private.path / "app/model").unlink(missing_ok=True)
        (private.path / "app/model").symlink_to(version)
        assert shell(engine, built(engine, private, builder).digest, "readlink /var/run/app/model") == version
