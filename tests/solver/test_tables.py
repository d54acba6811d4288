"""The tables hold together, so that a slip in a new row shows here."""

import tomllib
from pathlib import Path

import pytest

from generator.components import frameworks
from generator.core.platform import NO_CUDA
from generator.cuda.releases import known_toolkits
from generator.solver.builds import builds
from generator.solver.requirements import suited_cudnns

PACKAGE = Path(__file__).parents[2] / "generator"
NAMES = [
    *("cuda/releases", "cuda/cudnn", "hardware/gpus", "hardware/cpus", "solver/python"),
    *(f"components/{name}/builds" for name in frameworks()),
]


@pytest.mark.parametrize("name", NAMES)
def test_every_row_has_a_source_and_every_source_a_row(name):
    data = tomllib.loads((PACKAGE / f"{name}.toml").read_text())
    cited = {row["source"] for rows in data.values() if isinstance(rows, list) for row in rows}
    assert cited == set(data.get("sources", ()))
    assert cited or data["source"]


@pytest.mark.parametrize("framework", frameworks())
def test_every_build_has_a_cuda_a_cudnn_and_a_python(framework):
    for build in builds(framework):
        assert build.pythons or "python" not in frameworks()[framework].builds, build
        toolkits = [toolkit for toolkit in known_toolkits() if build.takes(toolkit.version)]
        assert toolkits or build.cuda == NO_CUDA, build
        for toolkit in toolkits if build.cudnn else ():
            assert suited_cudnns(build.cudnn, build.cudnn_rule, toolkit, None), (build, toolkit.version)
