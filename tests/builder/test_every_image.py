"""What every image promises. The small image is always tested; another one when this engine has it built."""

import json
import re
from dataclasses import replace

import pytest

from generator.builder.current import Built
from generator.core import labels
from generator.core.versions import series
from generator.engine import RunRequest, containers, images
from tests.support.waiting import PATIENCE, wait_until
from tests.support.workspace import ARCH, shell, shipped

NATIVE = [image for image in shipped().images if image.spec.arch == ARCH]


def cases(keep=lambda image: True):
    """`make test` takes the small image and the one that `make image` builds."""
    quick = re.compile(r"-cpu-|pytorch-.*-cuda(13\.0.*-amd64|13\.2.*-arm64)")
    return pytest.mark.parametrize(
        "image",
        [pytest.param(x, id=x.id, marks=() if quick.search(x.id) else pytest.mark.slow) for x in NATIVE if keep(x)],
        indirect=True,
    )


every = cases()
with_cuda = cases(lambda image: image.cuda != "none")


@pytest.fixture
def image(request, engine, small_image):
    built = Built.of(engine, shipped(), request.param)
    if built.problem():
        pytest.skip("not built")
    # Its name may have a checkout's mark, and it may be another checkout's image of the same content.
    return replace(request.param, checkout=built.reference.partition("--")[2])


@every
def test_it_runs_the_command_and_adds_nothing(engine, image):
    result = containers.run(engine, RunRequest(image.reference, ["sh", "-c", "printf 'a  b'; exit 7"]))
    assert (result.status, result.stdout, result.stderr) == (7, "a  b", "")
    config = images.inspect(engine, image.reference).config
    assert config["Cmd"] == ["bash"]
    assert not config.get("ExposedPorts")
    assert containers.run(engine, RunRequest(image.reference, None)).status == 0


@every
def test_it_stays_silent_under_another_init(engine, image):
    entrypoint = ["tini", "--", *images.inspect(engine, image.reference).config["Entrypoint"]]
    result = containers.run(engine, RunRequest(image.reference, ["echo", "x"], entrypoint=entrypoint))
    assert (result.status, result.stdout, result.stderr) == (0, "x\n", "")


@every
def test_sigterm_reaches_the_command_and_nothing_listens(engine, image):
    script = "trap 'echo stopped; exit 0' TERM; tail -qn+2 /proc/net/tcp /proc/net/udp; echo ready; sleep inf & wait"
    with containers.started(engine, RunRequest(image.reference, ["bash", "-c", script])) as container:
        wait_until(lambda: "ready" in containers.output(engine, container))
        containers.send_signal(engine, container, "TERM")
        result = containers.finish(engine, container, PATIENCE)
    assert (result.status, result.stdout) == (0, "ready\nstopped\n")


@every
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "1000 user"),
        ({"user": "0"}, "0 root"),
        ({"user": "12345:12345"}, "12345 user"),
        ({"user": "12345:12345", "read_only": True}, "12345 user"),
    ],
    ids=["default", "root", "any-uid", "read-only"],
)
def test_any_user_has_a_name_and_a_writable_home(engine, image, options, expected):
    script = """mkdir -p ~/.cache/x && touch /tmp/x
        python -c 'import os, pwd; print(os.getuid(), pwd.getpwuid(os.getuid()).pw_name)'"""
    assert shell(engine, image.reference, script, **options) == expected


@every
def test_python_is_found_without_the_entrypoint_and_in_a_login_shell(engine, image):
    assert shell(engine, image.reference, "bash -lc 'command -v python'", entrypoint=[]) == "/opt/python/bin/python"


@with_cuda
def test_it_has_one_copy_of_each_library_which_any_process_finds(engine, image):
    script = (
        r"find / -xdev -type f \( -name 'libcu*.so*' -o -name 'libnv*.so*' -o -name 'libnccl*.so*' \) -printf '%f\n'"
    )
    names = [name.partition(".so")[0] for name in shell(engine, image.reference, script, user="0").split()]
    assert names.count("libcudart") == names.count("libcublas") == 1
    assert [name for name in set(names) if names.count(name) > 1] == []
    assert not [name for name in names if name == "libcuda" or name.startswith("libnvidia-")]
    script = "env -i LD_PRELOAD=$(basename /usr/local/cuda/lib64/libcublas.so.??) /bin/cat /proc/self/maps"
    assert "libcublas" in shell(engine, image.reference, script)


@with_cuda
@pytest.mark.parametrize(
    "folder", ["/usr/local/nvidia/lib64", "/usr/lib/$(uname -m)-linux-gnu"], ids=["gke", "toolkit"]
)
def test_it_finds_a_driver_where_one_gets_mounted(engine, image, folder):
    script = f"""mkdir -p {folder} && cp /usr/lib/*/libnss_wrapper.so {folder}/libcuda.so.1
        python -c 'import ctypes; ctypes.CDLL("libcuda.so.1")' && echo "$PATH" """
    assert "/usr/local/nvidia/bin" in shell(engine, image.reference, script, user="0")


@every
def test_pip_installs_as_the_default_user(engine, image, index):
    index.add("house-model", "1.0")
    script = f"pip install -q -i {index.url} house-model && python -c 'import house_model; print(house_model.VERSION)'"
    assert shell(engine, image.reference, script, host_network=True) == "1.0"


@cases(lambda image: image.spec.framework in ("pytorch", "onnxruntime"))
def test_pip_does_not_swap_the_framework_or_cuda(engine, image, index):
    swapped = ["torch"] if image.spec.framework == "pytorch" else ["onnxruntime", "onnxruntime-gpu"]
    for name in swapped + ["nvidia-cudnn-cu11", "nvidia-cudnn-cu12"] * (image.cuda != "none"):
        index.add(name, "0.1")
        index.add("pushy", "1.0", requires=[f"{name}==0.1"])
        request = RunRequest(image.reference, ["pip", "install", "-i", index.url, "pushy"], host_network=True)
        result = containers.run(engine, request)
        assert result.status == 1
        assert "(constraint)" in result.stdout + result.stderr


# PyTorch 2.0 refuses to compile on Python 3.11, as docs/images.md says.
@cases(lambda image: image.spec.framework == "pytorch")
def test_torch_compile_works_for_any_user(engine, image):
    script = """python -c 'import torch
f = lambda x: x.sin() * 2 + 1
x = torch.arange(8.0)
print(torch.allclose(torch.compile(f)(x), f(x)))'"""
    assert shell(engine, image.reference, script, user="12345:12345", deadline=600) == "True"


@cases(lambda image: image.spec.framework == "pytorch")
def test_each_user_has_compile_caches_of_their_own_without_the_entrypoint(engine, image):
    script = """for uid in 2001 2002; do setpriv --reuid $uid --regid $uid --clear-groups python -c '
from torch._inductor.runtime.cache_dir_utils import cache_dir
from triton.runtime.cache import get_cache_manager
print(cache_dir(), get_cache_manager("00").cache_dir.partition("/.triton/")[0])'; done"""
    found = shell(engine, image.reference, script, user="0", entrypoint=[], read_only=True).splitlines()
    assert found == [f"/tmp/torchinductor_user{uid} /tmp/home-{uid}" for uid in (2001, 2002)]


@cases(lambda image: any("nccl" in package.name for package in (*image.lock.wheels, *image.lock.conda)))
def test_nccl_can_open_the_rdma_libraries(engine, image):
    script = """python -c 'from ctypes import CDLL
CDLL("libibverbs.so.1").ibv_get_device_list, CDLL("libmlx5.so.1").mlx5dv_is_supported'; ls /etc/libibverbs.d"""
    assert "mlx5.driver" in shell(engine, image.reference, script)


@cases(lambda image: image.spec.framework in ("jax", "tensorflow") and image.cuda != "none")
def test_xla_finds_ptxas_and_libdevice(engine, image):
    output = shell(engine, image.reference, "test -s /usr/local/cuda/nvvm/libdevice/libdevice.10.bc; ptxas --version")
    assert f"release {image.cuda}" in output


@every
def test_no_build_leftovers_stay_and_licences_do(engine, image):
    leftovers = """find /tmp /root/.cache /home/user /var/lib/apt/lists /var/cache/apt /opt/installers /etc/ssh \\
        /usr/local/share/ca-certificates /root/.netrc -type f ! -name lock ! -name ssh_config 2>/dev/null || true"""
    assert shell(engine, image.reference, leftovers, user="0") == ""
    site = "/opt/python/lib/python3.*/site-packages"
    licences = (
        f"ls /usr/share/doc/libc6/copyright /opt/python/share/licenses/python/*; find {site} -iname 'licen[sc]e*'"
    )
    found = shell(engine, image.reference, licences)
    assert "nvidia" in found or not any(wheel.name.startswith("nvidia-") for wheel in image.lock.wheels)


@every
def test_labels_state_what_is_really_there(engine, image):
    found = images.inspect(engine, image.reference).labels
    script = "python -c 'import platform; print(platform.python_version())'; pip list --format json"
    python, packages = shell(engine, image.reference, script).split("\n", 1)
    installed = {row["name"].lower().replace("_", "-"): row["version"] for row in json.loads(packages)}
    assert {wheel.name: wheel.version for wheel in image.lock.wheels}.items() <= installed.items()
    assert found[labels.PYTHON] == python
    assert (found[labels.FRAMEWORK], found[labels.CUDA]) == (image.spec.framework, image.cuda)
    records = shell(engine, image.reference, "cd /opt/python/conda-meta; ls *.json").split()
    present = dict(record.rsplit("-", 2)[:2] for record in records) | installed

    def releases(pattern):
        return {series(version) for name, version in present.items() if re.fullmatch(pattern, name)}

    assert (releases(r"nvidia-cuda-runtime(-cu\d+)?|cudatoolkit|cuda-cudart") or {"none"}) == {found[labels.CUDA]}
    cudnn = {series(found[labels.CUDNN])} if labels.CUDNN in found else set()
    assert releases(r"nvidia-cudnn-cu\d+|(lib)?cudnn") == cudnn
    assert (labels.MIN_DRIVER in found) == (image.cuda != "none")
    assert found["org.opencontainers.image.version"] == image.tag
    if found[labels.BASE_ORIGIN] == "bootstrapped":
        assert found["org.opencontainers.image.base.name"].startswith("localhost/gpu-images-base:")
