"""`lock` against `uv pip compile` of the same packages, both with warm caches: `python -m benchmarks.lock`."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from uv import find_uv_bin

CASES = {"vLLM": (["vllm"], True), "vLLM and a Windows-only line": (["vllm", "pywin32==306"], False)}
PYTHON = "3.12"


def seconds(command: list[str], folder: Path, *, succeeds: bool) -> float:
    shutil.rmtree(folder / "dockerfiles", ignore_errors=True)
    started = time.monotonic()
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if (result.returncode == 0) != succeeds:
        sys.exit(f"{' '.join(command)} gave status {result.returncode}:\n{result.stderr}")
    return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    ours = [sys.executable, "-m", "generator", "lock"]
    peer = [find_uv_bin(), "pip", "compile", "requirements.txt", "--no-python-downloads", "--python", sys.executable]
    peer += ["--python-version", PYTHON, "--python-platform", "x86_64-manylinux_2_35", "--generate-hashes"]
    for name, (packages, succeeds) in CASES.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            entry = {"framework": "pytorch", "python": PYTHON, "requirements": "requirements.txt"}
            (folder / "images.yaml").write_text(json.dumps({"schema": 1, "images": [entry]}))
            (folder / "requirements.txt").write_text("\n".join(packages))
            pairs = [[seconds(each, folder, succeeds=succeeds) for each in (ours, peer)] for _ in range(rounds + 1)]
        # The first round warms the caches.
        lock, uv = map(statistics.median, zip(*pairs[1:], strict=True))
        print(f"| `lock` of {name}, against uv | {lock / uv:.1f} ({lock:.1f} s against {uv:.1f} s) |", flush=True)


if __name__ == "__main__":
    main()
