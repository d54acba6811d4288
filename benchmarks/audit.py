"""Times `audit IMAGE`, with an empty cache, against `docker save IMAGE` to nowhere, and takes the audit's peak memory.

    python -m benchmarks.audit IMAGE [--rounds 3]

Needs the docker CLI. Exits 1 if the audit takes over 1.3 times as long, or 500 MB.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from generator.engine import Engine, images

MOST_TIMES_SAVE = 1.3
MOST_MEGABYTES = 500


def measure(command: list[str], environment: dict[str, str], fine: tuple[int, ...]) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak megabytes."""
    # What the last run wrote must not slow this one.
    os.sync()
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment, cwd=Path(__file__).parent.parent)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in fine:
        sys.exit(f"{' '.join(command)} failed.")
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("image")
    parser.add_argument("--rounds", type=int, choices=range(1, 10), default=3, metavar="N")
    options = parser.parse_args()
    engine = Engine.connect()
    image = images.local_or_pulled(engine, options.image)
    environment = os.environ | {"DOCKER_HOST": engine.facts.address}
    commands = {
        "save": (["docker", "save", options.image], (0,)),
        "audit": ([sys.executable, "-m", "generator", "audit", options.image], (0, 1)),
    }
    runs: dict[str, list[tuple[float, float, float]]] = {name: [] for name in commands}
    for number in range(options.rounds):
        # The order alternates, since the first run warms the page cache for the second.
        for name in sorted(commands, reverse=number % 2 == 0):
            command, fine = commands[name]
            with tempfile.TemporaryDirectory() as empty:
                runs[name].append(run := measure(command, environment | {"GPU_IMAGES_CACHE": empty}, fine))
            print(f"{name}: {run[0]:.1f} s, {run[1]:.1f} s of CPU, {run[2]:.0f} MB", flush=True)

    save, audit = (statistics.median(run[0] for run in runs[name]) for name in commands)
    megabytes = max(run[2] for run in runs["audit"])
    store = "containerd" if engine.facts.containerd_store else "classic"
    size = engine.api.inspect_image(image.digest)["Size"]
    print(f"{options.image}: {size / 1e9:.1f} GB; Docker {engine.facts.version}, {store} store")
    print(f"Medians: save {save:.1f} s, audit {audit:.1f} s, ratio {audit / save:.2f}; peak {megabytes:.0f} MB")
    return int(audit > MOST_TIMES_SAVE * save or megabytes >= MOST_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
