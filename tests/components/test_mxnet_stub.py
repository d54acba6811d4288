"""The driver stub that MXNet's CPU levels are lent."""

import io
import platform
import subprocess
import sys

import pytest
from elftools.elf.elffile import ELFFile
from generator.verify.hooks import extras_for


def stub():
    return extras_for("mxnet", gpu=False, arch="amd64").libraries["libcuda.so.1"]


def test_the_gpu_level_gets_the_real_driver():
    assert not extras_for("mxnet", gpu=True, arch="amd64").libraries


@pytest.mark.skipif(platform.machine() != "x86_64", reason="MXNet and its stub are for amd64")
def test_the_loader_finds_every_function_and_each_says_no_device(tmp_path):
    (dynamic,) = ELFFile(io.BytesIO(stub())).iter_segments("PT_DYNAMIC")
    names = [symbol.name for symbol in dynamic.iter_symbols() if symbol.name]
    (tmp_path / "libcuda.so.1").write_bytes(stub())
    code = "import ctypes, sys; print(*{ctypes.CDLL('libcuda.so.1')[name]() for name in sys.argv[1:]})"
    command = [sys.executable, "-c", code, *names]
    assert "cuLaunchKernel" in names
    assert subprocess.check_output(command, env={"LD_LIBRARY_PATH": str(tmp_path)}) == b"100\n"
