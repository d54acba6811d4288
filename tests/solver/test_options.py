from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from generator.components import frameworks
from generator.core.findings import has_error
from generator.core.platform import ARCHES
from generator.cuda.cudnn import known_cudnns
from generator.hardware.machine import Machine
from generator.solver.builds import builds
from generator.solver.options import gpu_code, options
from generator.solver.query import Query
from generator.solver.verdict import check


def first(*arguments, gpus=(), **fields):
    return options(Query(*arguments, machine=Machine.named(gpus), **fields))[0]


@pytest.mark.parametrize("framework", list(frameworks()))
def test_the_first_option_is_the_newest_release_with_cuda(framework):
    option = first(framework)
    assert (option.version, option.default_index) == (builds(framework)[0].version, True)
    assert "none" not in option.cuda
    assert (option.cudnn is None) == (framework == "cupy")


def test_pytorch_has_one_option_for_each_variant_and_the_default_comes_first():
    found = [(option.cuda, option.default_index) for option in options(Query("pytorch", "2.7"))]
    assert found == [(("12.6",), True), (("12.8",), False), (("11.8",), False)]
    assert "9.5.1.17" in SpecifierSet(first("pytorch", "2.7").cudnn)


def test_volta_narrows_cuda_and_cudnn():
    option = first("cuda", gpus=("V100",))
    assert option.cuda[0] == "12.9"
    assert list(SpecifierSet(option.cudnn).filter(["9.10.0.56", "9.10.2.21", "9.11.0.98"])) == ["9.10.2.21"]


def test_caffe_keeps_a_cudnn_for_its_default_gpus():
    assert "9.11" not in SpecifierSet(first("caffe").cudnn)
    assert "9.29" in SpecifierSet(first("caffe", gpus=("H100",)).cudnn)


def test_machine_code_comes_before_ptx():
    assert first("cupy", gpus=("RTX 5090",), cuda="12").cuda == ("12.9", "12.8")
    assert first("onnxruntime", gpus=("B200",)).version == "1.28"


def test_a_cudnn_that_was_asked_for_holds():
    served = ["9.9.0.52", "9.10.1.4", "9.10.2.21", "9.29.0.40"]
    assert list(SpecifierSet(first("cuda", cudnn="9.10").cudnn).filter(served)) == served[1:3]
    assert list(SpecifierSet(first("cuda", cudnn="9.10.1").cudnn).filter(served)) == served[1:2]


def test_a_release_newer_than_the_tables_has_open_bounds():
    option = first("pytorch", "2.99", python="3.12")
    assert (option.version, option.pythons, option.default_index) == ("2.99", ("3.12",), True)
    assert {"13.0", "13.2"} <= set(option.cuda)
    assert "9.99" in SpecifierSet(option.cudnn)


def test_cpu_builds():
    assert first("jax", cuda="none").default_index
    assert not first("pytorch", cuda="none").default_index
    assert options(Query("cupy", cuda="none")) == []


def test_gpu_code():
    assert gpu_code(Query("mxnet", "1.9.1", "11.7")) == ("sm_50", "sm_60", "sm_70", "sm_80", "sm_86")
    assert gpu_code(Query("caffe", cuda="12.4", machine=Machine.named(["3090", "5090"]))) == (
        "sm_86",
        "sm_90",
        "compute_90",
    )
    assert gpu_code(Query("onnxruntime", cuda="none")) == ()
    assert gpu_code(Query("pytorch", "2.99")) is None


def maybe(*values):
    return st.none() | st.sampled_from(values)


QUERIES = st.builds(
    Query,
    framework=st.sampled_from(list(frameworks())),
    cuda=maybe("10.2", "11", "11.8", "12", "12.4", "12.7", "12.9", "13", "13.2", "14", "none"),
    cudnn=maybe("7", "8", "8.9", "9", "9.10", "9.10.0", "9.12", "9.99", "10"),
    python=maybe("3", "3.8", "3.12", "3.19"),
    arch=st.sampled_from(list(ARCHES)),
    machine=st.builds(
        Machine.named,
        gpus=st.lists(st.sampled_from(["K80", "P100", "V100", "3090", "H100", "B200", "Orin"]), max_size=2).map(tuple),
        driver=maybe("470", "535.104.05", "580.65.06"),
        cpu=maybe("core2duo", "haswell", "graviton2"),
    ),
)


@settings(max_examples=300)
@given(QUERIES)
def test_options_and_check_agree(query):
    findings, found = check(query), options(query)
    barred = has_error(findings) or any(finding.code == "not-buildable" for finding in findings)
    assert bool(found) != barred
    for option in found[:2] + found[-1:]:
        allowed = [c.version for c in known_cudnns() if option.cudnn and f"{c.version}.9" in SpecifierSet(option.cudnn)]
        for cudnn in allowed[:1] + allowed[-1:] or [query.cudnn]:
            chosen = replace(query, version=option.version, cuda=option.cuda[-1], cudnn=cudnn, python=option.pythons[0])
            assert not has_error(check(chosen)), (option, chosen)
