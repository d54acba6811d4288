"""What `lock` makes of the wheels' binaries, with tiny real libraries on a local index."""

import io
import zipfile
from types import SimpleNamespace

import pytest

from generator.components.component import Choice
from generator.core.waivers import Waiver
from generator.resolve import conflicts, wording
from generator.resolve.packages import PackageChooser
from generator.resolve.request import Request
from generator.resolve.uv import Question
from generator.resolve.wheels import WheelResolver
from tests.support.binaries import kernels, library
from tests.support.resolving import new_session, settled, wheel_resolver
from tests.support.wheel_index import make_wheel

OLD, NEW = "_ZN3c103oldEv", "_ZN3c103newEv"
NUMPY_1 = ("module compiled against ABI version 0x%x",)


@pytest.fixture
def add(index, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    monkeypatch.setenv("GPU_IMAGES_CACHE", str(tmp_path))

    def add(name, version, *binaries, requires=(), files=(), platform="manylinux_2_17_x86_64"):
        file, content = make_wheel(name, version, requires)
        buffer = io.BytesIO(content)
        with zipfile.ZipFile(buffer, "a") as wheel:
            for soname, options in binaries:
                wheel.writestr(f"{name}/{soname}", library(soname, **options))
            for path, text in files:
                wheel.writestr(f"{name}/{path}", text)
        index.wheels[file.replace("-any.", f"-{platform}.")] = (name, buffer.getvalue())

    add("torch", "2.9.1", ("libc10.so", {"gives": (OLD,)}))
    return add


def choose(
    *packages,
    cuda="12.8",
    framework="pytorch",
    ours=("torch",),
    waive=(),
    gpus=(),
    preferred=(),
    constraints=(),
    **hints,
):
    session = new_session()
    request = Request(framework, packages=packages, constraints=tuple(constraints), waive=waive, gpus=gpus)

    def step(hints):
        resolver = WheelResolver(session.uv, Question(python="3.12", arch="amd64"), hints)
        chooser = PackageChooser(
            session=session,
            request=request,
            choice=Choice("2.9", cuda, None, "3.12", "amd64"),
            resolver=resolver,
            plain=resolver,
            stack_requirements=ours,
            user_requirements=packages,
            constraints=constraints,
            preferred=dict(preferred),
            already_locked=dict(preferred),
        )
        chosen = chooser.check(chooser.resolve())
        return SimpleNamespace(**vars(chosen), versions={wheel.name: wheel.version for wheel in chosen.wheels})

    return settled(step, **hints)


def refusal(*packages, **options):
    """Gives the conflict, with its words."""
    with pytest.raises(conflicts.Unresolvable) as caught:
        choose(*packages, **options)
    conflict = caught.value.conflict
    message = wording.worded(conflict, Request("pytorch", cuda=options.get("cuda"), python="3.12")).message
    return SimpleNamespace(axes=conflict.axes, message=message, findings=wording.findings(conflict))


def extension(*needs, name="_C.so", **options):
    return name, {"needs": needs, **options}


def test_a_companion_goes_back_to_its_release_for_this_cuda_and_this_pytorch(add):
    add("codec", "5.0", extension("libc10.so", "libcudart.so.13"))
    add("codec", "4.0", extension("libc10.so", "libcudart.so.13"))
    add("codec", "3.0", extension("libc10.so", uses=(NEW,)))
    add("codec", "2.0", extension("libc10.so", "libcudart.so.12", "libavcodec.so.59", uses=(OLD,)))
    add("codec", "1.0", extension("libc10.so", uses=(OLD,)))
    chosen = choose("codec")
    assert (chosen.versions["codec"], chosen.user_packages, chosen.apt) == ("2.0", ("codec",), ("ffmpeg",))
    assert "codec 5.0 is built for CUDA 13" in chosen.notes[0]
    (finding,) = refusal("codec==3.0").findings
    assert (finding.code, finding.details["package"]) == ("extension-mismatch", "codec")
    assert NEW in finding.message


def test_torchcodec_goes_back_to_its_release_for_this_pytorch_though_later_ones_find_their_symbols(add):
    add("torch", "2.8.0", ("libc10.so", {"gives": (OLD,)}))
    for version in ("0.6.0", "0.7.0", "0.8.1", "0.9.1"):
        add("torchcodec", version, extension("libc10.so", uses=(OLD,)))
    chosen = choose("torchcodec", ours=("torch==2.8.0",))
    assert chosen.notes == ("Chose torchcodec 0.7.0: torchcodec 0.9.1 is made for PyTorch 2.9, not 2.8.0.",)
    assert choose("torchcodec").versions["torchcodec"] == "0.9.1"


def test_the_release_in_another_lock_gives_way_to_a_later_one_that_fits(add):
    for version in ("0.7.0", "0.9.1", "0.10.0"):
        add("torchcodec", version, extension("libc10.so", uses=(OLD,)))
    assert choose("torchcodec", preferred={"torchcodec": "0.7.0"}).versions["torchcodec"] == "0.9.1"
    assert "made for PyTorch 2.8" in refusal("torchcodec==0.7.0", preferred={"torchcodec": "0.7.0"}).message


def test_a_package_goes_back_to_its_release_with_code_for_the_gpus_of_the_entry(add):
    add("kernels", "2.0", extension(code=kernels("sm_80 sm_90")))
    add("kernels", "1.0", extension(code=kernels("sm_70 sm_80")))
    assert choose("kernels", gpus=("V100",)).versions["kernels"] == "1.0"
    assert choose("kernels").versions["kernels"] == "2.0"


def test_the_wheel_that_a_refusal_names_brings_the_missing_library(add):
    add("nvidia-cuda-runtime-cu12", "12.8.90")
    add("nvidia-cufft-cu12", "11.3.3")
    add("spectra", "1.0", extension("libcufft.so.11"))
    ours = ("torch", "nvidia-cuda-runtime-cu12")
    (finding,) = refusal("spectra", ours=ours).findings
    assert (finding.code, "nvidia-cufft-cu12" in finding.remedy) == ("cuda-library-missing", True)
    assert "spectra" in choose("spectra", "nvidia-cufft-cu12", ours=ours).versions


@pytest.mark.parametrize("requires", ["torch~=2.8", "torch>=2.8", 'torch==2.9.1; extra == "gpu"'])
def test_a_loose_requirement_on_pytorch_does_not_vouch_for_its_symbols(add, requires):
    add("ops", "1.0", extension("libc10.so", uses=(NEW,)), requires=[requires])
    assert NEW in refusal("ops").message


def test_a_library_that_is_opened_by_name_rules_out_a_cuda_unless_it_is_waived(add):
    add("engine", "1.0", extension(strings=("libcublas.so.12",)))
    add("whisper", "1.0", requires=["engine"])
    error = refusal("whisper", cuda="13.2")
    assert error.axes == ("major",)
    assert "engine 1.0 (brought by whisper) is built for CUDA 12" in error.findings[0].message
    waiver = Waiver("extension-mismatch", "runs on the CPU", "engine")
    assert "engine" in choose("whisper", cuda="13.2", waive=(waiver,)).versions
    assert "engine" in choose("whisper", cuda="none").versions


def test_spare_builds_and_bundled_libraries_raise_no_alarm(add):
    add("bits", "1.0", *(extension(f"libcudart.so.{major}", name=f"libbits_cuda{major}.so") for major in (12, 13)))
    add(
        "addon",
        "1.0",
        extension("libc10.so", name="a28.so", uses=(OLD,)),
        extension("libc10.so", name="a210.so", uses=(NEW,)),
    )
    add("whole", "1.0", extension("libcudart.so.11.0", "libgomp.so.1"), ("libcudart.so.11.0", {}), ("libgomp.so.1", {}))
    add("bridge", "1.0", extension("libc10.so", name="bridge_torch210.so", uses=(NEW,)))
    chosen = choose("bits", "addon", "whole", "bridge")
    assert (chosen.notes, chosen.apt) == ((), ())


def test_a_build_for_numpy_1_holds_numpy(add):
    add("numpy", "1.26.4")
    add("numpy", "2.5.0")
    add("vision", "1.0", extension(strings=NUMPY_1), requires=["numpy"])
    add("vision", "2.0", extension(strings=(*NUMPY_1, "numpy._core._multiarray_umath")), requires=["numpy"])
    assert choose("vision").versions["numpy"] == "2.5.0"
    assert choose("vision==1.0").versions["numpy"] == "1.26.4"
    assert [finding.code for finding in refusal("vision==1.0", "numpy>=2").findings] == ["numpy-abi"]


def test_code_that_was_generated_for_protobuf_3_holds_protobuf(add):
    old, new = ("v3/a_pb2.py", "_descriptor.FileDescriptor()"), ("v5/a_pb2.py", "Default().AddSerializedFile()")
    add("protobuf", "3.20.3")
    add("protobuf", "5.29.0")
    add("board", "1.0", requires=["protobuf"], files=[old], platform="any")
    add("board", "2.0", requires=["protobuf"], files=[old, new], platform="any")
    assert choose("board").versions["protobuf"] == "5.29.0"
    assert choose("board==1.0").notes == ("Chose protobuf 3.20.3: board 1.0 is generated for protobuf 3, not 5.29.0.",)
    assert [finding.code for finding in refusal("board==1.0", "protobuf>=4").findings] == ["extension-mismatch"]


def test_an_old_release_is_not_taken_in_silence(add):
    add("torch", "2.8.0")
    add("server", "0.1", requires=["torch"])
    add("server", "2.0", requires=["torch==2.8.0"])
    with pytest.raises(conflicts.Unresolvable) as caught:
        choose("server", may_lower_framework=True)
    assert caught.value.conflict == conflicts.OlderFrameworkWanted(package="torch", version="2.8.0")
    assert choose("server", ours=("torch==2.9.1",)).notes == (
        "Chose server 0.1: 2.0 does not go with the other packages.",
    )
    assert choose("server", constraints=["server<2"]).notes == ()


def test_a_wheel_is_read_once(add, tmp_path, monkeypatch):
    add("viewer", "1.0", extension("libGL.so.1", "libXrender.so.1"))
    assert choose("viewer").apt == ("libgl1", "libxrender1")
    monkeypatch.delattr("generator.resolve.wheel_files.downloads")
    assert choose("viewer").apt == ("libgl1", "libxrender1")


def test_the_gpu_build_stands_in_for_the_cpu_build(add):
    add("onnxruntime", "1.23.0")
    add("onnxruntime-gpu", "1.23.0")
    add("speech", "1.0", requires=["onnxruntime"])
    chosen = choose("speech", framework="onnxruntime", ours=("onnxruntime-gpu",))
    assert set(chosen.versions) == {"onnxruntime-gpu", "speech"}


@pytest.mark.parametrize(
    ("packages", "expected"),
    [
        (["opencv-python", "opencv-python-headless"], {"opencv-python": "2.0"}),
        (["detector", "opencv-python-headless==1.0"], {"opencv-python-headless": "1.0"}),
        (["opencv-contrib-python", "opencv-python-headless==1.0"], {"opencv-contrib-python": "1.0"}),
    ],
)
def test_one_build_of_opencv_stands_in_for_the_others_and_keeps_their_pins(add, packages, expected):
    for name in ("opencv-python", "opencv-python-headless", "opencv-contrib-python"):
        add(name, "1.0")
        add(name, "2.0")
    add("detector", "1.0", requires=["opencv-python"])
    chosen = choose(*packages)
    assert {name: version for name, version in chosen.versions.items() if "opencv" in name} == expected
    assert chosen.notes[0].startswith(f"{next(iter(expected))} stands in for opencv-python")


@pytest.mark.parametrize("name", ["nvidia-npp-cu12", "nvidia-cublas-cu12", "tensorrt-cu12-libs"])
def test_a_part_of_another_cuda_is_refused_with_what_brought_it(add, name):
    add(name, "1.0")
    add("loader", "1.0", requires=[name])
    assert f"{name} (brought by loader)" in refusal("loader", cuda="13.2").message


def test_a_conflict_is_not_blamed_on_the_faults_of_an_old_release(add):
    add("torch", "2.8.0")
    add("server", "0.1", requires=["long-gone"])
    add("server", "2.0", requires=["torch==2.8.0"])
    error = refusal("server", ours=("torch==2.9.1",))
    assert error.axes == ("version",)
    assert "needs torch==2.8.0; the entry needs torch==2.9.1" in error.message


def test_a_windows_package_is_named_as_such_on_a_python_that_it_lacks_too(add, index):
    index.wheels["pywin32-306-cp311-cp311-win_amd64.whl"] = ("pywin32", make_wheel("pywin32", "306")[1])
    error = refusal("pywin32==306")
    assert (error.message, error.axes) == ("pywin32 is for Windows only.", ())


def test_every_culprit_is_named_at_once_and_no_other_release_is_tried(add):
    add("pywin32", "306", platform="win_amd64")
    add("desktop", "1.0", requires=["pywin32"])
    add("six", "1.0")
    add("six", "2.0")
    add("frames", "1.0", requires=["six<2"])
    error = refusal("desktop", "no-such", "frames", "six>=2")
    lines = sorted(error.message.strip().split("\n  "))
    assert error.axes == ()
    assert lines[1:] == ["no-such is not on the index.", "pywin32 is for Windows only (brought by desktop)."]
    assert "needs six<2" in lines[0]
    assert "the entry needs six>=2" in lines[0]


def test_an_older_wheel_gets_the_library_that_it_links_as_it_was_on_its_day(add, index):
    for version, day in {"0.1": "2024-01-01", "0.2": "2024-02-01", "0.3": "2024-09-01"}.items():
        add("ffi", version, extension(name="libffi_core.so"))
        add("stable", version, extension(name="libstable.so.1"))
        index.days |= {f"ffi-{version}": day, f"stable-{version}": day}
    for version, day in {"1.0": "2024-03-01", "2.0": "2024-08-01"}.items():
        add("tiles", version, extension("libffi_core.so", "libstable.so.1"), requires=("ffi", "stable"))
        index.days[f"tiles-{version}"] = day

    pinned = choose("tiles==1.0")
    assert (pinned.versions["ffi"], pinned.versions["stable"]) == ("0.2", "0.3")
    assert pinned.notes == ("Chose ffi 0.2, the release of the day of tiles 1.0, which links it.",)
    assert choose("tiles").versions["ffi"] == "0.3"
    assert choose("tiles==1.0", "ffi>0.2").versions["ffi"] == "0.3"
    assert choose("tiles==1.0", preferred={"ffi": "0.3"}).versions["ffi"] == "0.3"


def test_transformers_goes_back_to_a_release_that_supports_the_images_torch(add):
    add("accelerate", "1.0")
    for version, floor in {"4.0": "2.0", "5.0": "2.9", "6.0": "2.10"}.items():
        add("transformers", version, requires=(f"torch>={floor}; extra == 'torch'", "accelerate; extra == 'torch'"))
    add("speech", "1.0", requires=("transformers",))

    for package in ("speech", "transformers"):
        chosen = choose(package)
        assert chosen.versions["transformers"] == "5.0"
        assert "accelerate" not in chosen.versions
        assert chosen.notes == ("Chose transformers 5.0: 6.0 does not support this PyTorch.",)
    assert choose("transformers==6.0").versions["transformers"] == "6.0"
    assert choose("speech", preferred={"transformers": "6.0"}).versions["transformers"] == "6.0"


def test_a_dependency_goes_back_before_an_old_beta_is_taken(add):
    add("array", "1.0")
    add("array", "2.0")
    add("jit", "1.0b1", requires=["array"])
    add("jit", "1.0", requires=["array<2"])
    add("matting", "1.0", requires=["jit"])
    resolver = wheel_resolver()
    assert resolver.resolve(["array", "matting"]).versions == {"array": "1.0", "jit": "1.0", "matting": "1.0"}
    assert resolver.resolve(["array>=2", "matting"]).versions["jit"] == "1.0b1"
    assert resolver.resolve(["array", "matting"], preferred={"jit": "1.0b1"}).versions["jit"] == "1.0b1"
    add("tracer", "1.0", requires=["jit"])
    add("tracer", "2.0", requires=["jit==1.0b1"])
    assert resolver.resolve(["tracer"]).versions["tracer"] == "2.0"
