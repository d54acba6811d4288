"""`render` and the folders that it owns. All offline."""

import json
import re
import shutil

import pytest

from generator.builder.plan import wheel_layers
from generator.cuda import libraries
from generator.fetch.indexes import Index
from generator.matrix.spec import Spec
from generator.project.lock import input_checksum
from tests.support.paths import ROOT
from tests.support.workspace import SMALL, shipped


def test_the_shipped_matrix_has_no_drift(cli):
    result = cli("render", "--check")
    assert result.returncode == 0, result.stdout


def test_shipped_locks_hold_a_hash_for_everything_and_no_url():
    project = shipped()
    for image in project.images:
        assert "://" not in (project.folder(image) / "lock.json").read_text()
        lock = image.lock
        assert "python" in {package.name for package in lock.conda}
        assert all(re.fullmatch("[0-9a-f]{64}", x.sha256) for x in (*lock.wheels, *lock.conda, *lock.installers))


def test_the_input_checksum_is_stable():
    """Released locks are found by it."""
    spec = Spec("pytorch", "2.10", "12.8", packages=("b", "a"), indexes=(Index("x", "http://127.0.0.1/i", ("a",)),))
    assert input_checksum(spec) == "sha256:04d8c618290629df0984e1c9daff003e1bdfeee9f47ce32c8d727d9e45f6d312"


def test_a_hand_edit_is_drift_and_render_mends_it(small):
    small.run("render", "--check")
    before = small.snapshot()
    with (small.folder / "Dockerfile").open("a") as file:
        file.write("RUN true\n")
    edited = small.snapshot()
    assert "Dockerfile" in small.run("render", "--check", status=1).stdout
    assert small.snapshot() == edited
    small.run("render")
    assert small.snapshot() == before


def test_a_stale_lock_is_drift_and_render_keeps_it(small):
    before = small.snapshot()
    small.write(SMALL | {"packages": ["six"]})
    assert "stale" in small.run("render", "--check", status=1).stdout
    small.run("render", status=1)
    assert small.snapshot() == before


def test_an_orphan_is_drift_and_only_our_files_are_removed(small):
    orphan = shutil.copytree(small.folder, small.folder.with_name("gone-amd64"))
    (orphan / "notes.txt").write_text("mine")
    (small.folder / "also-mine.txt").write_text("mine")
    assert "gone-amd64 is orphaned" in small.run("render", "--check", status=1).stdout
    assert small.json("render")["removed"] == ["gone-amd64"]
    assert [path.name for path in orphan.iterdir()] == ["notes.txt"]
    assert (small.folder / "also-mine.txt").exists()
    small.run("render", "--check")


@pytest.mark.parametrize("command", ["render", "lock"])
def test_a_hand_written_folder_is_never_removed(small, command):
    mine = small.path / "dockerfiles/mine"
    mine.mkdir()
    (mine / "Dockerfile").write_text("FROM scratch\n")
    (mine / "lock.json").write_text("{}")
    small.run(command)
    assert sorted(path.name for path in mine.iterdir()) == ["Dockerfile", "lock.json"]


def test_an_edited_listing_cannot_remove_files_outside(small):
    (small.path / "precious").write_text("mine")
    with (small.folder / ".rendered").open("a") as listing:
        listing.write("../../precious\n")
    assert "leads out" in small.run("render", status=2).stderr
    assert (small.path / "precious").exists()


def test_another_matrix_in_the_same_folder_leaves_these_locks(small):
    before = small.snapshot()
    small.write(SMALL | {"arch": "arm64"}, file="other.yaml")
    small.borrow("onnxruntime-*-cpu-*-arm64")
    small.run("-f", "other.yaml", "render")
    assert before.items() <= small.snapshot().items()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: text.replace('"schema": 1', '"schema": 99'), "Upgrade"),
        (lambda text: text.replace('"name": "numpy"', '"name": "numpy\' && id #"'), "is damaged"),
        (lambda text: text.replace('"name": "numpy"', '"name": "numpy\\nRUN id"'), "is damaged"),
    ],
)
def test_a_damaged_lock_is_refused_by_name(small, damage, message):
    lock = small.folder / "lock.json"
    lock.write_text(damage(lock.read_text()))
    error = small.run("render", status=2).stderr
    assert "lock.json" in error
    assert message in error


def test_list_works_before_lock_and_after(small):
    (row,) = small.json("list")
    lock = json.loads((small.folder / "lock.json").read_text())
    assert row["id"] == f"onnxruntime-{lock['version']}-cpu-py3.12-amd64" == row["tag"] + "-amd64"
    small.write({"framework": "Torch", "cuda": "12", "arch": "aarch64"})
    (row,) = small.json("list")
    assert (row["id"], row["framework"], row["version"], row["cuda"]) == ("pytorch-cuda12-arm64", "pytorch", None, "12")


def test_two_entries_with_one_id_need_a_name(small):
    small.write(SMALL, SMALL | {"apt": ["git"]})
    assert "`name`" in small.run("list", status=2).stderr


def test_an_unknown_selection_names_the_nearest(small):
    assert "Did you mean onnxruntime?" in small.run("list", "onxruntime", status=2).stderr


@pytest.mark.parametrize("arch", ["amd64", "arm64"])
def test_jax_starts_with_pytorchs_layers(arch):
    torch, jax = (shipped().select([f"{name}-*-cuda13.2*-{arch}"])[0] for name in ("pytorch", "jax"))
    assert (torch.lock.base, torch.lock.conda) == (jax.lock.base, jax.lock.conda)
    torch_layers, jax_layers = (wheel_layers(image.spec, image.lock).cuda for image in (torch, jax))
    assert [layer.comment for layer in jax_layers[7:]] == ["CUDA compiler"]
    assert jax_layers[:7] == torch_layers[:7]


def test_every_wheel_is_in_one_layer_and_no_download_passes_1_gb():
    for image in shipped().images:
        plan = wheel_layers(image.spec, image.lock)
        layers = [*plan.cuda, *plan.framework, *plan.user]
        assert sorted(w.name for layer in layers for w in layer.wheels) == sorted(w.name for w in image.lock.wheels)
        sizes = {wheel.name: wheel.size for wheel in image.lock.wheels}
        assert max(sum(sizes[wheel.name] for wheel in layer.wheels) for layer in layers) < 1e9, image.id


def test_no_shipped_image_has_two_cuda_stacks():
    for image in shipped().images:
        parts = [re.sub(r"-cu\d+$", "", wheel.name) for wheel in image.lock.wheels if libraries.of_wheel(wheel.name)]
        assert len(parts) == len(set(parts)), image.id
        assert image.cuda != "none" or not parts


def test_only_a_framework_built_for_avx2_raises_the_default_cpu():
    raised = {(x.spec.framework, x.spec.arch): x.cpu for x in shipped().images if x.cpu and not x.spec.cpu}
    assert raised == {("jax", "amd64"): "haswell"}


def test_pytorch_on_arm64_compiles_without_precompiled_headers():
    """With them, g++ 12 crashes on a CPU with 256-bit SVE."""
    setting = 'TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS="0"'
    dockerfiles = {x: ROOT / "dockerfiles" / x.id / "Dockerfile" for x in shipped().images}
    with_it = {(x.spec.framework, x.spec.arch) for x, path in dockerfiles.items() if setting in path.read_text()}
    assert with_it == {("pytorch", "arm64"), ("vllm", "arm64")}
    patched = {x for x, path in dockerfiles.items() if "_inductor/config.py" in path.read_text()}
    assert {(x.spec.framework, x.spec.arch) for x in patched} == {("vllm", "arm64")}  # It has PyTorch 2.11.


def test_another_matrix_cannot_rewrite_this_ones_folder(small):
    before = small.snapshot()
    small.write(SMALL | {"env": {"A": "b"}}, file="other.yaml")
    assert "belongs to images.yaml" in small.run("-f", "other.yaml", "render", status=2).stderr
    assert small.snapshot() == before
