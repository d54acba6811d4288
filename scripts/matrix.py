"""`make matrix`: builds and tests the shipped images one by one, and prints the table of docs/images.md.

It takes every image of the engine's architecture and, under emulation, the two smallest kinds of the other.
When the disk runs short it removes the images that it has tested. Arguments are SELECTs, to take only those.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from generator.build import pipeline
from generator.engine import Engine
from generator.lock.project import Project, Target
from generator.verify.evidence import LEVELS

EMULATED_TIMEOUT = "900"
REPORTS = Path("reports")


def generator(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, "-m", "generator", *arguments], stdout=subprocess.PIPE, text=True)


def make_room(engine: Engine, image: Target, tested: list[Target]) -> None:
    while tested and shutil.disk_usage(engine.facts.root_dir).free < 2 * pipeline.needed_bytes([image], []):
        generator("clean", tested.pop(0).id)


def prove(engine: Engine, image: Target) -> tuple[bool, list[str]]:
    if generator("build", image.id).returncode:
        return False, ["build failed", *["not run"] * len(LEVELS)]
    slower = ["--timeout", EMULATED_TIMEOUT] if image.spec.arch != engine.facts.arch else []
    result = generator("test", image.id, "--json", *slower)
    (REPORTS / f"{image.id}.json").write_text(result.stdout)
    report = next(iter(json.loads(result.stdout).get("results", ())), {})
    levels = report.get("levels", {}) | dict.fromkeys(report.get("without_convolution", ()), "passed in part")
    size = f"{engine.api.inspect_image(image.reference)['Size'] / 1e9:.1f}"
    return result.returncode == 0, [size, *(levels.get(level, "not-run").replace("-", " ") for level in LEVELS)]


def main() -> int:
    engine = Engine.connect()
    REPORTS.mkdir(exist_ok=True)
    chosen = [
        image
        for image in Project.load(Path("images.yaml")).select(sys.argv[1:])
        if sys.argv[1:]
        or image.spec.arch == engine.facts.arch
        or image.cuda == "none"
        or image.spec.framework == "cuda"
    ]
    tested: list[Target] = []
    all_passed = True
    print("| Image | GB | " + " | ".join(LEVELS) + " |\n|" + "---|" * (len(LEVELS) + 2))
    for image in chosen:
        make_room(engine, image, tested)
        passed, cells = prove(engine, image)
        print(f"| `{image.id}` | " + " | ".join(cells) + " |", flush=True)
        tested.append(image)
        all_passed &= passed
    return 0 if all_passed else 1


sys.exit(main())
