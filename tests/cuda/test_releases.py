"""CUDA's releases, their drivers, and the GPUs that compiled code reaches."""

import pytest

from generator.core.versions import numbers
from generator.cuda.code import serves
from generator.cuda.cudnn import decode_cudnn
from generator.cuda.releases import known_toolkits, minimum_driver, paired_driver


def test_releases_and_their_drivers_are_in_order():
    for key in (lambda t: numbers(t.version), lambda t: numbers(t.paired_driver)):
        assert list(known_toolkits()) == sorted(known_toolkits(), key=key, reverse=True)
    assert all(numbers(t.minimum_driver)[0] <= numbers(t.paired_driver)[0] for t in known_toolkits())
    for toolkit in known_toolkits():
        if numbers(toolkit.version) >= (12,):
            assert toolkit.minimum_driver == paired_driver(f"{numbers(toolkit.version)[0]}.0")


def test_a_release_runs_on_its_majors_floor_only_since_cuda_11():
    assert minimum_driver("10.2") == paired_driver("10.2") != minimum_driver("10.1")
    assert minimum_driver("11.7") == minimum_driver("11.1") != paired_driver("11.7")


@pytest.mark.parametrize(
    ("cuda", "minimum", "paired"),
    [("12.8.1", "525.60.13", "570.26"), ("13.99", "580.65.06", None), ("14.0", None, None), ("none", None, None)],
)
def test_drivers_of_a_version_that_is_no_row(cuda, minimum, paired):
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
