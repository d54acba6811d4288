"""The hand-written Dockerfiles that we are measured against: one for each image, with one install layer."""

from pathlib import Path

from benchmarks.rig import Rig
from generator.build import folders, settings
from generator.build.render import render
from generator.components import recipe_for
from generator.lock import mirrors
from generator.lock.project import Target

_COMPILER = "RUN image-layer apt g++\n"
_INSTALL = {
    "pip": "RUN python -m ensurepip && PIP_CERT=/tmp/ca.pem python -m pip install --no-cache-dir --no-deps "
    "-r /tmp/requirements.txt\n",
    # The cache mount lets the later images of a family skip the downloads that they share.
    "uv": "RUN --mount=type=cache,target=/root/.cache/uv SSL_CERT_FILE=/tmp/ca.pem uv pip install --system "
    "--link-mode copy --compile-bytecode --no-deps -r /tmp/requirements.txt\n",
}


def build_peer(rig: Rig, peer: str, image: Target, base: str, reference: str) -> None:
    folder = _write(rig.folder / "peers" / peer / image.id, rig.project, peer, image)
    arguments = settings.host_arguments(()) | {"BASE": base}
    builder = ["docker", "build"] if peer == "pip" else ["docker-buildx", "build", "--load", "--provenance=false"]
    options = ["--network=host", *(f"--build-arg={name}" for name in arguments), f"--tag={reference}"]
    rig.run(*builder, *options, folder, env=arguments)


def _write(folder: Path, home: Path, peer: str, image: Target) -> Path:
    """Up to Python it is our own Dockerfile, so the base is the same. So are versions, bytecode and compiler."""
    assert image.lock
    files = render(image, home)
    ours = files["Dockerfile"]
    assert isinstance(ours, bytes)
    head = ours.decode().partition("\n\n# CUDA runtime")[0] + "\n"
    compiler = _COMPILER if recipe_for(image.spec.framework).needs_compiler else ""
    index = mirrors.python_index()
    requirements = [f"--index-url {index}"] * bool(index) + [f"{w.name}=={w.version}" for w in image.lock.wheels]
    files |= {
        "Dockerfile": f"{head}{compiler}COPY ca.pem requirements.txt /tmp/\n{_INSTALL[peer]}".encode(),
        "requirements.txt": "\n".join(requirements).encode(),
        "ca.pem": mirrors.trusted_certificates().encode(),
    }
    folders.write(folder, files)
    return folder
