import contextlib
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from generator.core.errors import InputError
from generator.hardware.cpus import cpu_ladder, parse_cpu
from generator.hardware.gpus import gpu_models, parse_gpu

GPUS = {
    (5, 2): ["GTX TITAN X", "Tesla M40 24GB"],
    (6, 1): ["gtx1080ti", "TITAN X (Pascal)", "MX 150", "GeForce GTX 1060 6GB"],
    (7, 0): ["Tesla V100-SXM2-16GB", "GRID V100DX-32Q", "Titan V"],
    (7, 5): ["nvidia-tesla-t4", "Quadro RTX 6000", "GeForce GTX 1650 with Max-Q Design", "2080S"],
    (8, 0): ["NVIDIA A100-SXM4-40GB MIG 1g.5gb", "NVIDIA A100 80GB PCIe"],
    (8, 6): ["3090", "RTX-3090", "sm_86", "SM86", "8.6", "86", "A10-24Q", "A6000", "GA102 [GeForce RTX 3090]"],
    (8, 7): ["Orin (nvgpu)", "Jetson Orin Nano"],
    (8, 9): ["GPU 0: NVIDIA L4 (UUID: GPU-1)", "NVIDIA RTX 4000 SFF Ada Generation", "RTX 4070 Ti SUPER", "4090D"],
    (9, 0): ["NVIDIA H100 80GB HBM3", "NVIDIA GH200 144G HBM3e", "sm_90a", "hopper", "Some Future Card, 9.0"],
    (12, 0): ["NVIDIA RTX PRO 6000 Blackwell Server Edition", "NVIDIA GeForce RTX 5070 Laptop GPU", "compute_120"],
}
CPUS = {
    "x86-64": ["QEMU Virtual CPU version 2.5+", "Common KVM processor", "x86_64"],
    "x86-64-v2": ["x86_64_v2"],
    "core2": ["core2duo", "Intel(R) Core(TM)2 Duo CPU E8400", "Xeon E5450"],
    "nehalem": ["Intel(R) Core(TM) i7 CPU         920  @ 2.67GHz", "Xeon E5520"],
    "westmere": ["X5650", "Xeon E7- 4870"],
    "sandybridge": ["Sandy Bridge", "i7-3960X", "Intel(R) Xeon(R) CPU E5-2680 0 @ 2.70GHz", "i5-2500K"],
    "ivybridge": ["i7-3770K", "i7-4930K", "Xeon E5-2680 v2"],
    "haswell": ["i7-5820K", "Intel Core Processor (Haswell, no TSX)"],
    "skylake-server": ["Intel(R) Xeon(R) Platinum 8480+", "Intel Xeon Processor (Cascadelake)"],
    "alderlake": ["13th Gen Intel(R) Core(TM) i9-13900K", "Intel(R) N100", "Pentium Gold G7400"],
    "zen": ["EPYC", "Model name: AMD EPYC 7R32 48-Core Processor", "AMD Ryzen 5 3600"],
    "neoverse-n1": ["Graviton2", "Neoverse-N1"],
}


@pytest.mark.parametrize(("name", "capability"), [(name, key) for key, names in GPUS.items() for name in names])
def test_gpu_names(name, capability):
    assert parse_gpu(name).capability == capability


def test_every_model_is_found_by_its_own_name():
    assert [parse_gpu(f"NVIDIA {model.name}") for model in gpu_models()] == list(gpu_models())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("RTX 6000", ["Quadro RTX 6000", "RTX A6000", "RTX 6000 Ada", "RTX PRO 6000 Blackwell"]),
        ("titan x", ["sm_52", "sm_61"]),
        ("ampere", ["sm_80", "sm_86"]),
    ],
)
def test_an_ambiguous_gpu_lists_what_it_could_be(name, options):
    with pytest.raises(InputError) as caught:
        parse_gpu(name)
    assert all(option in caught.value.message for option in options)


@pytest.mark.parametrize("name", ["", "RTX", "RTX 3095", "Radeon RX 7900", "4.0"])
def test_an_unknown_gpu_is_never_guessed(name):
    with pytest.raises(InputError) as caught:
        parse_gpu(name)
    assert "compute_cap" in caught.value.remedy


@pytest.mark.parametrize(("name", "generation"), [(name, key) for key, names in CPUS.items() for name in names])
def test_cpu_names(name, generation):
    assert parse_cpu(name).name == generation


@pytest.mark.parametrize("name", ["Pentium G4560", "Pentium Gold G6400", "Celeron N5105", "Atom C2750", "Phenom II X4"])
def test_cpus_without_avx(name):
    assert "avx" not in parse_cpu(name).features


@pytest.mark.parametrize(("name", "words"), [("Intel(R) Xeon(R) CPU @ 2.20GHz", "could be"), ("haswel", "Unknown")])
def test_a_cpu_that_cannot_be_placed_is_refused(name, words):
    with pytest.raises(InputError, match=words):
        parse_cpu(name)


@pytest.mark.parametrize("arch", ["amd64", "arm64"])
def test_each_step_of_the_ladder_adds_features(arch):
    ladder = cpu_ladder(arch)
    assert len(ladder) > 1
    assert all(old.features < new.features for old, new in pairwise(ladder))
    assert [parse_cpu(cpu.qemu) for cpu in ladder] == list(ladder)


@given(st.text() | st.text("sm_rtx0123456789 .-,[]²٣"))
def test_any_text_is_a_name_or_an_input_error(text):
    with contextlib.suppress(InputError):
        assert parse_gpu(text).capability[0] >= 2
    with contextlib.suppress(InputError):
        assert parse_cpu(text).features
