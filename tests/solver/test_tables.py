"""The tables hold together, so that a slip in a new row shows here."""

import pytest

from generator.core.platform import NO_CUDA
from generator.core.tables import DATA, table
from generator.core.versions import numbers
from generator.cuda.code import serves
from generator.cuda.cudnn import decode_cudnn
from generator.cuda.releases import known_toolkits, minimum_driver, paired_driver
from generator.matrix.spec import FRAMEWORKS
from generator.solver.builds import builds
from generator.solver.software_rules import suited_cudnns

NAMES = sorted(str(path.relative_to(DATA).with_suffix("")) for path in DATA.rglob("*.toml"))


@pytest.mark.parametrize("name", NAMES)
def test_every_row_has_a_source_and_every_source_a_row(name):
    data = table(name)
    cited = {row["source"] for rows in data.values() if isinstance(rows, list) for row in rows}
    assert cited == set(data.get("sources", ()))
    assert cited or data["source"]


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_every_build_has_a_cuda_a_cudnn_and_a_python(framework):
    for build in builds(framework):
        assert build.pythons or "python" not in table(f"frameworks/{framework}"), build
        toolkits = [toolkit for toolkit in known_toolkits() if build.takes(toolkit.version)]
        assert toolkits or build.cuda == NO_CUDA, build
        for toolkit in toolkits if build.cudnn else ():
            assert suited_cudnns(build.cudnn, build.cudnn_rule, toolkit, None), (build, toolkit.version)


def test_releases_and_their_drivers_are_in_order():
    for key in (lambda t: numbers(t.version), lambda t: numbers(t.paired_driver)):
        assert list(known_toolkits()) == sorted(known_toolkits(), key=key, reverse=True)
    assert all(numbers(t.minimum_driver)[0] <= numbers(t.paired_driver)[0] for t in known_toolkits())
    for toolkit in known_toolkits():
        if numbers(toolkit.version) >= (12,):
            assert toolkit.minimum_driver == paired_driver(f"{numbers(toolkit.version)[0]}.0")


@pytest.mark.parametrize(
    ("cuda", "minimum", "paired"),
    [
        ("10.2", "440.33", "440.33"),
        ("11.7", "450.80.02", "515.43.04"),
        ("12.8.1", "525.60.13", "570.26"),
        ("13.99", "580.65.06", None),
        ("14.0", None, None),
        ("none", None, None),
    ],
)
def test_drivers(cuda, minimum, paired):
    assert (minimum_driver(cuda), paired_driver(cuda)) == (minimum, paired)


@pytest.mark.parametrize(
    ("code", "capability", "support"),
    [
        ("sm_86", (8, 9), "native"),
        ("sm_86", (8, 0), None),
        ("sm_100", (12, 0), None),
        ("compute_80 sm_90", (9, 0), "native"),
        ("sm_80 compute_80", (12, 0), "ptx"),
        ("compute_90", (8, 9), None),
        ("sm_90a", (9, 0), "native"),
        ("sm_100a compute_100a", (10, 3), None),
        ("sm_100f", (10, 3), "native"),
        ("compute_100f", (10, 7), "ptx"),
        ("compute_100f", (12, 0), None),
    ],
)
def test_serves(code, capability, support):
    assert serves(code.split(), capability) == support


def test_decode_cudnn():
    assert [decode_cudnn(n) for n in (7605, 8101, 90100, 91002)] == ["7.6.5", "8.1.1", "9.1.0", "9.10.2"]
