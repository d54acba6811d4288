"""The benchmark's own engines and registries, and a stopwatch."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

from generator.oci.reference import Reference

ROOT = Path(__file__).parent.parent
_MANIFESTS = "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"


@dataclass
class Rig:
    """One private engine. Nothing here touches the user's own."""

    folder: Path
    project: Path
    #: The most megabytes that each of the generator's commands took.
    memory: dict[str, float] = field(default_factory=dict)

    @property
    def environment(self) -> dict[str, str]:
        own = {"DOCKER_HOST": f"unix://{self.folder}/docker.sock", "GPU_IMAGES_HOME": str(self.folder / "home")}
        own |= {"GPU_IMAGES_CACHE": str(self.folder / "cache"), "GPU_IMAGES_BOOTSTRAP": "1"}
        return os.environ | own | {"PYTHONPATH": str(ROOT), "DOCKER_BUILDKIT": "0"}

    def run(self, *command: str | Path, env: dict[str, str] | None = None) -> str:
        result = subprocess.run(command, env=self.environment | (env or {}), capture_output=True, text=True)
        if result.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{(result.stdout + result.stderr)[-3000:]}")
        return result.stdout.strip()

    def generator(self, *arguments: str, before: Sequence[str] = ()) -> str:
        command = [*before, sys.executable, "-m", "generator", *arguments]
        process = subprocess.Popen(command, env=self.environment, cwd=self.project, stdout=subprocess.PIPE, text=True)
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{' '.join(arguments)} failed:\n{output[-3000:]}")
        self.memory[arguments[0]] = max(self.memory.get(arguments[0], 0), usage.ru_maxrss * 1024 / 1e6)
        return output.strip()

    @property
    def saved_base(self) -> Path:
        return self.folder / "base.tar"

    def empty(self, keep: str, *, with_base: bool = True) -> None:
        """Removes every image, all build cache, and our downloads and layer store. The base `keep` can come back."""
        shutil.rmtree(self.folder / "cache", ignore_errors=True)
        if not self.saved_base.exists():
            self.run("docker", "save", "--output", self.saved_base, keep)
        self.run("docker", "system", "prune", "--all", "--force")
        self.run("docker", "builder", "prune", "--all", "--force")
        if with_base:
            self.run("docker", "load", "--input", self.saved_base)


@contextmanager
def private_engine(folder: Path, project: Path, store: str) -> Iterator[Rig]:
    """Starts an engine on the host's network: a namespace's relay would slow the peer's downloads and pushes."""
    script = ROOT / "scripts/second-engine.sh"
    try:
        subprocess.run([script, "start", folder, store, "host"], check=True)
        yield Rig(folder, project)
    finally:
        subprocess.run([script, "stop", folder], check=True)
        shutil.rmtree(folder, ignore_errors=True)


@dataclass(frozen=True)
class Registry:
    folder: Path
    address: str

    def stored_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.folder.glob("docker/registry/v2/blobs/**/data"))

    def layers(self, reference: str) -> dict[str, int]:
        """Gives compressed sizes by digest."""
        return {layer["digest"]: layer["size"] for layer in self._manifest(reference)["layers"]}

    def package_layers(self, reference: str) -> dict[str, int]:
        """Keeps those of `layers` that hold wheels."""
        config = self._get(reference, f"blobs/{self._manifest(reference)['config']['digest']}")
        steps = [entry.get("created_by", "") for entry in config["history"] if not entry.get("empty_layer")]
        layers = zip(self.layers(reference).items(), steps, strict=True)
        return dict(layer for layer, step in layers if "image-layer wheels" in step)

    def _manifest(self, reference: str) -> Any:
        return self._get(reference, f"manifests/{Reference.parse(reference).target}")

    def _get(self, reference: str, path: str) -> Any:
        url = f"http://{self.address}/v2/{Reference.parse(reference).name}/{path}"
        return httpx.get(url, headers={"Accept": _MANIFESTS}).raise_for_status().json()


@contextmanager
def empty_registry(folder: Path) -> Iterator[Registry]:
    folder.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        address = f"127.0.0.1:{placeholder.getsockname()[1]}"
    config = folder / "config.yml"
    config.write_text(
        f"version: 0.1\nstorage: {{filesystem: {{rootdirectory: {folder}}}}}\nhttp: {{addr: '{address}'}}"
    )
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(["docker-registry", "serve", config], stdout=log, stderr=log)
    try:
        while "listening on" not in (folder / "log").read_text() and server.poll() is None:
            time.sleep(0.1)
        if server.poll() is not None:
            sys.exit(f"The registry did not start:\n{(folder / 'log').read_text()}")
        yield Registry(folder, address)
    finally:
        server.terminate()
        server.wait()
        shutil.rmtree(folder)
