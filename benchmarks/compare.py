"""`make bench`: our CUDA 13 family against two hand-written peers. Needs root, 60 GB and about an hour.

Each figure is saved to reports/bench.json as it is taken. docs/performance.md has the method.
"""

import argparse
import json
import os
import platform
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from benchmarks import scale, table
from benchmarks.peers import build_peer
from benchmarks.rig import ROOT, Registry, Rig, empty_registry, private_engine
from generator.core.platform import arch_name
from generator.lock.project import Project

FAMILY = ("pytorch", "jax", "onnxruntime", "cupy")
CONV = "import torch; print(torch.nn.functional.conv2d(torch.ones(1, 1, 5, 5), torch.ones(1, 1, 3, 3)).sum())"
REPORT = ROOT / "reports/bench.json"
PARTS = ("ours", "layers", "pip", "uv", "buildx", "scale")


class Bench:
    def __init__(self, rig: Rig, work: Path, figures: dict[str, float]) -> None:
        self.rig, self.work, self.figures = rig, work, figures
        self.samples: dict[str, list[float]] = {}
        shipped, arch = Project.load(ROOT / "images.yaml"), arch_name(platform.machine())
        self.family = [shipped.select([f"{name}-*-cuda13*-{arch}"])[0] for name in FAMILY]
        self.torch, *self.others = self.family
        for image in self.family:
            shutil.copytree(shipped.folder(image), rig.project / "dockerfiles" / image.id)
        self.write_matrix()
        # One small build pulls or bootstraps the base, which no contestant is timed for.
        small = shipped.select([f"onnxruntime-*-cpu-*-{arch}"])[0]
        rig.generator("-f", str(ROOT / "images.yaml"), "build", small.id)
        self.base = self.inspect(small.reference, ".Config.Labels")["org.opencontainers.image.base.name"]

    def write_matrix(self, *torch_packages: str) -> None:
        keys = ("framework", "cuda", "python", "arch")
        entries = [{key: getattr(image.spec, key) for key in keys} for image in self.family]
        entries[0]["packages"] = list(torch_packages)
        (self.rig.project / "images.yaml").write_text(json.dumps({"schema": 1, "images": entries}))

    def inspect(self, reference: str, member: str) -> dict[str, str]:
        found: dict[str, str] = json.loads(self.rig.run("docker", "inspect", "-f", f"{{{{json {member}}}}}", reference))
        return found

    def note(self, name: str, value: float) -> None:
        self.samples.setdefault(name, []).append(value)
        self.figures[name] = round(statistics.median(self.samples[name]), 3)
        REPORT.write_text(json.dumps(self.figures, indent=2))
        print(f"== {name}: {self.figures[name]}", flush=True)

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        os.sync()
        started = time.monotonic()
        yield
        self.note(name, time.monotonic() - started)

    def pull_to_conv(self, name: str, reference: str) -> None:
        self.rig.empty()
        with self.timing(name):
            self.rig.run("docker", "pull", reference)
            self.rig.run("docker", "run", "--rm", "--network=none", reference, "python", "-c", CONV)

    def pulled_bytes(self, rig: Rig, registry: Registry, reference: str) -> int:
        before = registry.served_bytes()
        rig.run("docker", "pull", reference)
        return registry.served_bytes() - before

    def stage(self, registry: Registry, framework: str) -> str:
        return self.rig.generator("stage", framework, "--repository", f"{registry.address}/ours")

    def publish(self, registry: Registry, compression: str) -> None:
        options = ["--repository", f"{registry.address}/ours", "--allow-untested-gpu", "--compression", compression]
        with self.timing(f"publish {compression}"):
            self.rig.generator("publish", "pytorch", *options)

    def ours(self) -> None:
        rig = self.rig
        rig.empty(keep=self.base)
        rig.memory.clear()
        with self.timing("build ours"):
            rig.generator("build", "pytorch")
        with self.timing("others ours"):
            rig.generator("build", "--jobs", "2")
        with self.timing("unchanged"):
            rig.generator("build", "pytorch", before=["unshare", "--net"])
        rig.generator("test", "pytorch")
        first_layers = list(self.inspect(self.torch.reference, ".RootFS.Layers"))
        with empty_registry(self.work / "gzip") as gzip, empty_registry(self.work / "zstd") as zstd:
            self.publish(gzip, "gzip")
            self.publish(zstd, "zstd")
            torch, jax, *_ = (self.stage(gzip, framework) for framework in FAMILY)
            self.note("stored ours", gzip.stored_bytes())
            self.note("largest layer", max(gzip.layers(torch).values()))
            self.add_package(gzip)
            self.pull_to_conv("pull zstd", f"{zstd.address}/ours:{self.torch.tag}")
            self.pull_to_conv("pull gzip", torch)
            self.note("jax bytes classic", self.pulled_bytes(rig, gzip, jax))
            rig.empty(keep=self.base)
            with private_engine(self.work / "containerd", rig.project, "containerd") as other:
                other.run("docker", "pull", torch)
                self.note("jax bytes containerd", self.pulled_bytes(other, gzip, jax))
            sizes = list(gzip.layers(torch).values())
        with self.timing("build ours again"):
            rig.generator("build", "pytorch")
        again = self.inspect(self.torch.reference, ".RootFS.Layers")
        same = sum(size for size, one, two in zip(sizes, first_layers, again, strict=True) if one == two)
        self.note("same bytes", same / sum(sizes))
        self.note("memory", max(rig.memory.values()))

    def add_package(self, registry: Registry) -> None:
        before = registry.stored_bytes()
        self.write_matrix("tqdm")
        with self.timing("add package"):
            self.rig.generator("build", "pytorch")
        self.stage(registry, "pytorch")
        self.note("add package bytes", registry.stored_bytes() - before)
        self.write_matrix()
        self.rig.generator("lock")

    def layers(self) -> None:
        """The layers builder, from the lock to a tested and published image."""
        rig, build = self.rig, ("build", "--builder", "layers")
        rig.empty(keep=self.base)
        rig.memory.clear()
        with empty_registry(self.work / "layers") as registry:
            publish = ("publish", "--repository", f"{registry.address}/ours", "--allow-untested-gpu")
            with self.timing("build layers"):
                rig.generator(*build, "pytorch")
            with self.timing("static layers"):
                rig.generator("audit", self.torch.reference)
            with self.timing("test layers"):
                rig.generator("test", "pytorch")
            with self.timing("publish layers"):
                rig.generator(*publish, "pytorch")
            with self.timing("others layers"):
                rig.generator(*build, "--jobs", "2")
            for framework in FAMILY:
                self.stage(registry, framework)
            self.note("stored layers", registry.stored_bytes())
            self.write_matrix("tqdm")
            with self.timing("add package layers"):
                rig.generator(*build, "pytorch")
                rig.generator("audit", self.torch.reference)
                self.stage(registry, "pytorch")
            self.write_matrix()
            rig.generator("lock")
            self.pull_to_conv("pull layers", f"{registry.address}/ours:{self.torch.tag}")
        self.note("memory layers", max(rig.memory.values()))

    def buildx(self) -> None:
        self.rig.empty(keep=self.base)
        with self.timing("build buildx"):
            self.rig.generator("build", "pytorch", "--builder", "buildx")

    def build_peers(self, peer: str, repository: str) -> list[str]:
        references = {image: f"{repository}:{image.spec.framework}" for image in self.family}
        self.rig.empty(keep=self.base)
        with self.timing(f"build {peer}"):
            build_peer(self.rig, peer, self.torch, self.base, references[self.torch])
        with self.timing(f"others {peer}"), ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda image: build_peer(self.rig, peer, image, self.base, references[image]), self.others))
        return list(references.values())

    def uv(self) -> None:
        self.build_peers("uv", "localhost/peer")

    def pip(self) -> None:
        """Both peers hold the same files in one layer, so this one stands for both in the registry."""
        with empty_registry(self.work / "peer") as registry:
            torch, jax, *rest = self.build_peers("pip", f"{registry.address}/peer")
            with self.timing("publish peer"):
                self.rig.run("docker", "push", torch)
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda reference: self.rig.run("docker", "push", reference), [jax, *rest]))
            self.note("stored peer", registry.stored_bytes())
            have = registry.layers(torch)
            self.note("jax bytes peer", sum(n for digest, n in registry.layers(jax).items() if digest not in have))
            self.pull_to_conv("pull peer", torch)

    def scale(self) -> None:
        for name, seconds in scale.measure().items():
            self.note(name, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, help="Run these parts, and keep the others' last figures.")
    parser.add_argument("--rounds", type=int, default=1, help="Run each part this often, and keep the medians.")
    arguments = parser.parse_args()
    only = arguments.only
    REPORT.parent.mkdir(exist_ok=True)
    figures = json.loads(REPORT.read_text()) if only and REPORT.exists() else {}
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="bench") as folder:
        work = Path(folder)
        with private_engine(work / "engine", work / "project", "classic") as rig:
            bench = Bench(rig, work, figures)
            for part in list(only or PARTS) * arguments.rounds:
                getattr(bench, part)()
    print(table.render(figures))


if __name__ == "__main__":
    main()
