"""Holds `test`'s verdict on each package of popular.yaml against a plain import: `python -m benchmarks.imports`."""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from generator.engine import Engine, RunRequest, containers

MATRIX = Path(__file__).with_name("popular.yaml")
#: What users import, where that is not the package's name. `test` finds its own answer in the installed files.
MODULES = {
    "faiss-cpu": "faiss",
    "opencv-python": "cv2",
    "pillow": "PIL.Image",
    "scikit-image": "skimage",
    "scikit-learn": "sklearn",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the lock and the result of `test` are kept")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(MATRIX, folder / "images.yaml")
    tool = [sys.executable, "-m", "generator"]
    subprocess.run([*tool, "build"], cwd=folder, check=True)
    output = subprocess.run([*tool, "test", "--json"], cwd=folder, stdout=subprocess.PIPE, text=True).stdout
    (folder / "test.json").write_text(output)
    report = json.loads(output)
    (result,) = report["results"]
    errors = [each for each in report["findings"] if each["severity"] == "error"]

    # A plain import runs on this CPU, so it cannot confirm an error of the old-cpu level.
    blamed = {each.get("package") for each in errors if each["level"] != "old-cpu"}

    engine, agreed = Engine.connect(), 0
    packages = yaml.safe_load(MATRIX.read_text())["images"][0]["packages"]
    for package in packages:
        command = ["python", "-c", f"import {MODULES.get(package, package.replace('-', '_'))}"]
        imports = containers.run(engine, RunRequest(result["image"], command)).status == 0
        passed = f"import {package}" in result["details"]["cpu"]["facts"]["checks"] and package not in blamed
        agreed += passed == imports
        print(f"{package}: {'imports' if imports else 'is broken'}, and {'passed' if passed else 'did not pass'}")
    for error in errors:
        print(f"error [{error['code']}] {error['message']}")
    print(f"`test` agrees on {agreed} of {len(packages)} packages, and gave {len(errors)} errors.")


if __name__ == "__main__":
    main()
