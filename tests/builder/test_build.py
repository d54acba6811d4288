"""Builders, bases, sharing and cleaning, on a real engine."""

import io
import os
import re
import secrets
import shutil
import subprocess

import pytest

from generator.core import labels
from generator.core.errors import MachineError
from generator.engine import containers, images
from generator.engine.builds import BuildRequest, build_classic, build_with_buildx
from generator.fetch import certificates
from generator.oci import tar
from tests.support.workspace import ARCH, SMALL, shell, shipped

OTHER = "arm64" if ARCH == "amd64" else "amd64"


def derive(engine, base, *lines, tag=None):
    dockerfile = io.BytesIO("\n".join([f"FROM {base}", *lines]).encode())
    events = engine.api.build(fileobj=dockerfile, tag=tag, rm=True, decode=True, network_mode="none")
    return [event["aux"]["ID"] for event in events if "aux" in event][-1]


@pytest.mark.parametrize(("builder", "said"), [("layers", "made the layer of Your packages"), ("sdk", "--index")])
def test_side_by_side_a_shared_layer_is_built_once(engine, private, index, builder, said):
    private.write(private.entry, private.entry | {"name": "test-twin", "env": {"TWIN": "yes"}})
    log = private.run("build", "--jobs", "2", "--builder", builder).stderr
    first, twin = (images.inspect(engine, image.reference) for image in private.images)
    private.run("clean", "test-twin")
    assert log.count(said) == 1
    assert first.diff_ids == twin.diff_ids


def test_side_by_side_entries_with_copy_share_their_layers_too(private):
    private.write(private.entry | {"name": "test-copy-twin", "copy": ["."]}, private.entry | {"copy": ["images.yaml"]})
    log = private.run("build", "--jobs", "2", "--builder", "sdk").stderr
    private.run("clean", "test-copy-twin")
    assert log.count("--index") == 1


def test_clean_takes_what_is_ours_and_spares_images_built_on_top(engine, private):
    private.run("build")
    ours = private.images[0].reference
    nameless = derive(engine, ours, "ENV MINE=1")
    derive(engine, ours, "ENV MINE=2", tag="localhost/mine:1")
    try:
        planned = private.json("clean", "--dry-run")["removed"]
        assert ours in planned
        assert not {nameless, "localhost/mine:1"} & set(planned)
        assert private.json("clean", private.entry["name"])["removed"][0] == ours
        assert images.inspect(engine, ours) is None
        assert shell(engine, "localhost/mine:1", "echo $MINE") == "2"
    finally:
        for name in (nameless, "localhost/mine:1"):
            images.remove(engine, name)


def test_clean_takes_the_build_that_a_newer_one_replaced(engine, private):
    private.run("build")
    replaced = images.inspect(engine, private.images[0].reference).digest
    private.write(private.entry | {"env": {"NEWER": "yes"}})
    private.run("build")
    private.run("clean", private.entry["name"])
    assert images.inspect(engine, replaced) is None


@pytest.mark.parametrize("builder", ["sdk", "buildx"])
def test_clean_knows_the_last_steps_of_either_builder(engine, small_image, tmp_path, builder):
    """A nameless image that ends as ours do is ours, and one with a user's own last step is not."""
    mark, source = f"test-history{secrets.token_hex(3)}", "org.opencontainers.image.source"
    dockerfile = (shipped().folder(shipped().select([small_image])[0]) / "Dockerfile").read_text()
    last_label = re.sub(rf'{labels.ID}=".*"', f'{labels.ID}="{mark}"', dockerfile[dockerfile.rindex("LABEL ") :])
    (tmp_path / "context").write_bytes(tar.packed({"Dockerfile": f"FROM {small_image}\n{last_label}".encode()}, 0o644))
    added = {labels.SOURCE: "1", "org.opencontainers.image.base.digest": "2", source: "3"}
    build, name = build_classic if builder == "sdk" else build_with_buildx, f"localhost/{mark}"
    made = []
    try:
        for use_cache in (True, False):  # The second build takes the first one's name.
            with (tmp_path / "context").open("rb") as context:
                stamp = {labels.SOURCE: str(use_cache)}
                list(build(engine, BuildRequest(context, name, ARCH, {}, added | stamp, False, use_cache)))
            made.append(images.inspect(engine, name).digest)
        made.append(derive(engine, name, "ENV MINE=1", f"LABEL {source}=mine"))
        assert list(images.made_images(engine, "", f"{labels.ID}={mark}")) == made[:1]
    finally:
        for image in reversed(made):
            images.remove(engine, image)


def test_clean_passes_over_an_image_that_another_run_removes(engine, small_image, monkeypatch):
    mark = f"test-vanishing{secrets.token_hex(3)}"
    nameless, listed = derive(engine, small_image, f"LABEL {labels.ID}={mark}"), engine.api.images

    def list_then_remove(filters):
        found = listed(filters=filters)
        if filters.get("dangling"):
            assert [image["Id"] for image in found] == [nameless]
            images.remove(engine, nameless)
        return found

    monkeypatch.setattr(engine.api, "images", list_then_remove)
    assert list(images.made_images(engine, "", f"{labels.ID}={mark}")) == []


def test_without_emulation_the_message_says_how_to_get_it(engine, monkeypatch, tmp_path):
    monkeypatch.setattr(containers, "_BINFMT", tmp_path)
    with pytest.raises(MachineError) as refusal:
        containers.require_arch(engine, OTHER)
    assert "qemu-user-static" in refusal.value.remedy
    (tmp_path / {"arm64": "qemu-aarch64", "amd64": "qemu-x86_64"}[OTHER]).write_text("enabled\nflags: POF\n")
    assert containers.can_run(engine, OTHER)


@pytest.fixture
def named(workspace, engine, small_image):
    """The small image under a name of its own, for builds that must not replace the shipped one."""
    workspace.entry = SMALL | {"arch": ARCH, "name": "test-named"}
    workspace.write(workspace.entry)
    workspace.borrow(f"onnxruntime-*-cpu-*-{ARCH}")
    yield workspace
    workspace.run("clean", "test-named")


@pytest.mark.slow
def test_a_cold_build_gives_the_same_layers(engine, named, small_image):
    named.run("build", "--no-cache")
    cold, earlier = (images.inspect(engine, name) for name in (named.images[0].reference, small_image))
    assert cold.digest != earlier.digest
    assert cold.diff_ids == earlier.diff_ids


@pytest.mark.slow
def test_buildx_builds_the_same_dockerfile(engine, named):
    named.run("build", "--builder", "buildx")
    named.run("test", "test-named")
    assert "FTP_PROXY" not in str(engine.api.history(named.images[0].reference))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("docker"), reason="needs the docker command")
def test_a_folder_builds_with_plain_docker_and_no_argument_but_the_base(engine, named, base_image, tmp_path):
    """As the manual has it: where a proxy re-signs TLS, the base trusts it."""
    named.run("lock")
    named.run("render")
    context = tmp_path / "trusting"
    context.mkdir()
    (context / "host.crt").write_text(certificates.private())
    places = ("/usr/local/share/ca-certificates/", "/etc/ssl/certs/ca-certificates.crt")
    (context / "Dockerfile").write_text(f"FROM {base_image}\n" + "".join(f"COPY host.crt {x}\n" for x in places))
    events = engine.api.build(path=str(context), rm=True, decode=True)
    trusting = [event["aux"]["ID"] for event in events if "aux" in event][-1]
    arguments = ["--network=host", f"--build-arg=BASE={trusting}"]
    env = os.environ | {"DOCKER_HOST": engine.facts.address, "DOCKER_BUILDKIT": "0"}
    own_name, entrys_name = "localhost/test-plain:latest", named.images[0].reference
    subprocess.run(
        ["docker", "build", *arguments, "-t", own_name, "-t", entrys_name, named.folder], env=env, check=True
    )
    try:
        named.run("test", own_name)
        assert "was not made by `build`" in named.run("test", entrys_name, status=1).stdout
    finally:
        images.remove(engine, own_name)


@pytest.mark.slow
def test_another_base_is_pulled_and_pinned_by_digest(engine, named, base_image, registry):
    remote = f"{registry}/company/base"
    derive(engine, base_image, "RUN echo company >/etc/company", f'LABEL {labels.BASE_ORIGIN}=""', "USER 7", tag=remote)
    engine.api.push(remote)
    images.remove(engine, remote)
    named.write(named.entry | {"base": f"{remote}:latest"})
    named.run("build")
    (image,) = named.images
    assert f"ARG BASE={remote}:latest@{image.lock.base.digest}\n" in (named.folder / "Dockerfile").read_text()
    built = images.inspect(engine, image.reference).labels
    assert (built[labels.BASE_ORIGIN], built["org.opencontainers.image.base.digest"]) == (
        "pulled",
        image.lock.base.digest,
    )
    assert shell(engine, image.reference, "cat /etc/company") == "company"
