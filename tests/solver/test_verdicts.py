"""Combinations and their verdicts. The expected codes are model-labelled, from the vendors' published tables."""

import pytest

from generator.hardware.machine import Machine
from generator.solver.query import Query
from generator.solver.verdict import check

GPU, DRIVER, CUDNN = "gpu-arch-unsupported", "driver-too-old", "cudnn-mismatch"


def ask(text):
    """`pytorch 2.7; cuda=12.8; gpu=V100` as a query."""
    head, *rest = text.split("; ")
    fields = dict(part.split("=") for part in rest)
    gpus = tuple(fields.pop("gpu").split(",")) if "gpu" in fields else ()
    machine = Machine.named(gpus, fields.pop("driver", None), fields.pop("cpu", None))
    return Query(*head.split(), machine=machine, **fields)


def codes(text, severity):
    return {finding.code for finding in check(ask(text)) if finding.severity == severity}


CLEAN = [
    "pytorch",
    "pytorch 2.10.0; cuda=12.8; gpu=RTX 4090; driver=570.86",
    "pytorch 2.10; cuda=12.8; gpu=V100",
    "pytorch 2.14; gpu=GTX 1080",
    "pytorch 2.16.0; cuda=13.2; cudnn=9.28; python=3.12; gpu=B300,RTX 5090,T4",
    "pytorch 2.16; arch=arm64; gpu=GB10,GH200",
    "pytorch 2.0.1; cuda=11.7; gpu=RTX 4090,K80",
    "pytorch 2.0.1+cu118; gpu=H100",
    "pytorch 1.9.0; cuda=10.2; gpu=T4; driver=440.33",
    "pytorch 2.14.1; cpu=nehalem",
    "pytorch 2.5; cuda=12.4.1; cudnn=90100; driver=550",
    "pytorch; gpu=K80",
    "tensorflow 2.15; cuda=12.2; cudnn=8.9.7; python=3.11; gpu=A100",
    "tensorflow 2.10; cuda=11.8; cudnn=8.6; gpu=RTX 3090",
    "tensorflow 2.22; gpu=V100,P100,T4; cpu=i7-3960X",
    "tensorflow 2.22; cuda=none; arch=arm64; cpu=graviton2",
    "jax 0.12.1; gpu=GTX 980",
    "jax 0.4.25; cuda=11.8",
    "jax 0.12; cuda=13.5; arch=arm64",
    "onnxruntime 1.26; cuda=12.8; cudnn=9.10.2; gpu=V100",
    "onnxruntime; cuda=none; cpu=x86-64-v2",
    "cupy 13; cuda=11.8; gpu=K40",
    "cupy; cuda=12.9; gpu=B300",
    "cupy 14; cuda=12; gpu=GTX 750",
    "mxnet 1.8.0; cuda=11.2; cudnn=8.1.0; gpu=GeForce RTX 3090; driver=460.32.03",
    "mxnet 1.8.0.post0; cpu=nehalem; python=3.8",
    "mxnet 1.9.1; cuda=11.0; gpu=RTX 3090",
    "caffe; cuda=12.4; cudnn=8.9; gpu=GTX 1080,H100",
    "exla 0.13.1; cuda=12.9; cudnn=9.10; gpu=V100",
    "cuda; cuda=12.9; cudnn=9.10.2; gpu=V100,RTX 5090",
    "cuda; cuda=12.8; gpu=B300",
    "cuda; cuda=11.0; driver=450.51.05",
]

WARNED = [
    ("pytorch 2.16; cuda=13.2; gpu=H100; driver=580.65.06", DRIVER),
    ("pytorch 2.10; cuda=12.8; driver=525", DRIVER),
    ("mxnet; gpu=RTX 3090; driver=455.38; cpu=i7-3960X", DRIVER),
    ("pytorch 2.1; cuda=11.8; gpu=RTX 4090; driver=470.82", DRIVER),
    ("pytorch 2.10; gpu=V100; driver=590.44", "gpu-not-exposed"),
    ("tensorflow 2.22; gpu=RTX 5090; driver=570.86", GPU),
    ("tensorflow 2.15; gpu=H100; driver=535.104.05", GPU),
    ("cuda; cuda=12.4; cudnn=9.1; gpu=RTX 5090", GPU),
    ("pytorch 2.16; arch=arm64; gpu=Jetson AGX Thor", GPU),
    ("pytorch 2.16; gpu=GH200", "wrong-platform"),
    ("pytorch 2.5; cuda=12.4; cudnn=9.10", "not-buildable"),
    ("tensorflow 2.18; cuda=12.2", "not-buildable"),
    ("caffe; cuda=10.2; cudnn=7.6; gpu=GTX 1080", "not-buildable"),
    ("exla; cuda=13.2", "not-buildable"),
    ("mxnet 1.9.1; cuda=11.7; cudnn=8.9", CUDNN),
    ("mxnet 1.9.1; cuda=11.8", "cuda-mismatch"),
    ("cupy 14; cudnn=9", CUDNN),
    ("cuda; cuda=12.9; cudnn=9.10.0", CUDNN),
    ("onnxruntime; cpu=core2duo", "illegal-instruction"),
]

REFUSED = [
    ("pytorch 1.9.0; cuda=10.2; gpu=RTX 3090", GPU),
    ("pytorch 2.7.0; cuda=12.8; gpu=GTX 1080 Ti", GPU),
    ("pytorch 2.7; cuda=12.8; gpu=V100", GPU),
    ("pytorch 2.11; cuda=12.8; gpu=V100", GPU),
    ("pytorch 2.16; gpu=T4,V100", GPU),
    ("pytorch 2.16; cuda=13.2; gpu=sm_130", GPU),
    ("pytorch 2.6; gpu=RTX 5090", GPU),
    ("pytorch 2.0.1; cuda=11.7; gpu=H100", GPU),
    ("pytorch 2.16; arch=arm64; gpu=T4G", GPU),
    ("tensorflow 2.15; gpu=RTX 5090", GPU),
    ("tensorflow 2.20; gpu=GTX 980", GPU),
    ("jax; cuda=13; gpu=V100", GPU),
    ("jax; cuda=12; gpu=GTX 750", GPU),
    ("onnxruntime 1.32; gpu=B200", GPU),
    ("onnxruntime 1.23.0; cuda=12; gpu=RTX 5090", GPU),
    ("cupy; cuda=12.8; gpu=B300", GPU),
    ("cupy 14; gpu=K80", GPU),
    ("mxnet 1.9.1; cuda=11.7; gpu=H100", GPU),
    ("caffe; cuda=10.2; cudnn=7.6; gpu=RTX 3060", GPU),
    ("cuda; cuda=12.9; cudnn=9.12; gpu=V100", GPU),
    ("cuda; cuda=12.9; cudnn=9.11; gpu=P100", GPU),
    ("cuda; cuda=12.6; cudnn=9.10.2; gpu=B200", GPU),
    ("cuda; cuda=11.7; gpu=H100", GPU),
    ("cuda; cuda=11.8; cudnn=8.9; gpu=K80", GPU),
    ("cuda; cuda=12.8; arch=arm64; gpu=Jetson T5000", GPU),
    ("mxnet 1.8.0; cuda=11.2; driver=440.33", DRIVER),
    ("pytorch 2.16; driver=575.57.08", DRIVER),
    ("pytorch; gpu=RTX 5090; driver=550.54", DRIVER),
    ("cuda; cuda=12.0; driver=525.60.12", DRIVER),
    ("cuda; cuda=10.2; driver=418.39", DRIVER),
    ("tensorflow 2.15; gpu=H100; driver=525.147.05", DRIVER),
    ("tensorflow 2.15; cudnn=8.8.0", CUDNN),
    ("tensorflow 2.17; cudnn=9.3", CUDNN),
    ("tensorflow 2.22; cudnn=9.8", CUDNN),
    ("pytorch 2.10; cuda=12.8; cudnn=9.8", CUDNN),
    ("jax 0.8; cuda=12; cudnn=9.10.0", CUDNN),
    ("onnxruntime 1.22; cudnn=8", CUDNN),
    ("mxnet 1.9.1; cuda=11.7; cudnn=9.1", CUDNN),
    ("cuda; cuda=13.0; cudnn=9.10", CUDNN),
    ("cuda; cuda=11.8; cudnn=9.11", CUDNN),
    ("tensorflow 2.22; cuda=13", "cuda-library-missing"),
    ("onnxruntime 1.32; cuda=12.8", "cuda-library-missing"),
    ("jax 0.4.26; cuda=11.8", "cuda-library-missing"),
    ("cupy; cuda=none", "cuda-library-missing"),
    ("pytorch 2.10; cuda=12.4", "cuda-mismatch"),
    ("tensorflow 2.22; cuda=12.3", "cuda-mismatch"),
    ("cuda; cuda=12.7", "no-such-release"),
    ("cuda; cudnn=8.10", "no-such-release"),
    ("pytorch 2.15; python=3.10", "python-unsupported"),
    ("pytorch 2.0.1; python=3.12", "python-unsupported"),
    ("jax 0.11; python=3.11", "python-unsupported"),
    ("mxnet; python=3.12", "numpy-abi"),
    ("tensorflow 2.20; cpu=nehalem", "illegal-instruction"),
    ("jax; cpu=Celeron J4125", "illegal-instruction"),
    ("pytorch 2.14.1; cpu=core2duo", "illegal-instruction"),
    ("tensorflow 2.22; arch=arm64; cuda=12.9", "cpu-only-build"),
    ("pytorch 2.0.1; arch=arm64", "cpu-only-build"),
    ("onnxruntime; cuda=none; gpu=T4", "cpu-only-build"),
    ("mxnet; arch=arm64", "wrong-platform"),
    ("jax; cpu=graviton3", "wrong-platform"),
]

BEYOND = [
    "pytorch 2.99",
    "pytorch 9; cuda=12.1; python=3.9",
    "pytorch 1.2",
    "pytorch; cuda=14.0",
    "pytorch 2.16; cuda=13.9",
    "cupy; cuda=13.9",
    "cuda; cuda=14; cudnn=10; gpu=sm_130",
    "cuda; cuda=7.5",
    "jax; cudnn=9.99",
    "tensorflow; cudnn=10.1",
    "pytorch; python=3.19",
    "tensorflow 2.22; gpu=sm_130",
]


@pytest.mark.parametrize("text", CLEAN)
def test_a_sound_combination_has_nothing_against_it(text):
    assert [finding for finding in check(ask(text)) if finding.severity != "info"] == []


@pytest.mark.parametrize(("text", "code"), WARNED)
def test_what_may_work_is_a_warning(text, code):
    assert codes(text, "error") == set()
    assert code in codes(text, "warning")


@pytest.mark.parametrize(("text", "code"), REFUSED)
def test_what_cannot_work_is_an_error_with_a_way_out(text, code):
    assert codes(text, "error") == {code}
    assert check(ask(text))[0].remedy


@pytest.mark.parametrize("text", BEYOND)
def test_a_version_beyond_the_tables_is_a_warning_that_says_so(text):
    assert codes(text, "error") == set()
    assert any(finding.code == "unknown-version" and "the tables" in finding.message for finding in check(ask(text)))


def test_what_is_known_still_counts_beside_an_unknown_version():
    assert codes("pytorch 2.99; cuda=13.2; gpu=V100; driver=535", "error") == {GPU, DRIVER}
    assert codes("cuda; cuda=13.9; driver=570", "error") == {DRIVER}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("pytorch 2.7.0; cuda=12.8; gpu=GTX 1080 Ti", "is PyTorch 2.7, CUDA 12.6,"),
        ("cuda; cuda=12.9; cudnn=9.12; gpu=V100", "is CUDA 12.9, cuDNN 9.10,"),
        ("tensorflow 2.15; cudnn=8.8.0", "is TensorFlow 2.15, CUDA 12.2, cuDNN 8.9,"),
        ("pytorch 2.16; gpu=V100", "is PyTorch 2.14, CUDA 12.6, cuDNN 9.10, Python 3.14 (from its vendor's index)"),
        ("pytorch 2.15; python=3.10", "Python 3.11"),
        ("jax 0.12; cuda=13.0; driver=550.54", "is JAX 0.12, CUDA 12.9"),
        ("pytorch; gpu=RTX 5090; driver=550.54", "With a newer driver"),
        ("tensorflow 2.22; arch=arm64", "`cuda: none`"),
        ("mxnet; arch=arm64", "For amd64"),
        ("mxnet; gpu=H100", "No release of MXNet"),
    ],
)
def test_an_error_names_the_nearest_combination_that_works(text, advice):
    assert advice in check(ask(text))[0].remedy
