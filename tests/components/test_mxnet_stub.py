"""The driver stub that MXNet's CPU levels are lent."""

import io
import platform
import re
import subprocess
import sys

import pytest
from elftools.elf.elffile import ELFFile

from generator.components import frameworks

MXNET = frameworks()["mxnet"]


def stub():
    return MXNET.probe_extras(gpu=False, arch="amd64").libraries["libcuda.so.1"]


def functions_in_source():
    return re.findall(r"^STUB\((\w+)\)", (MXNET.folder / "driver-stub.c").read_text(), re.MULTILINE)


def test_the_built_stub_has_the_functions_of_its_source_and_needs_no_library():
    elf = ELFFile(io.BytesIO(stub()))
    (dynamic,) = elf.iter_segments("PT_DYNAMIC")
    assert elf.get_machine_arch() == "x64"
    assert {symbol.name for symbol in dynamic.iter_symbols() if symbol.name} == set(functions_in_source())
    assert [tag.soname for tag in dynamic.iter_tags("DT_SONAME")] == ["libcuda.so.1"]
    assert not list(dynamic.iter_tags("DT_NEEDED"))


def test_the_gpu_level_gets_the_real_driver():
    assert not MXNET.probe_extras(gpu=True, arch="amd64").libraries


@pytest.mark.skipif(platform.machine() != "x86_64", reason="MXNet and its stub are for amd64")
def test_the_loader_finds_every_function_and_each_says_no_device(tmp_path):
    names = functions_in_source()
    (tmp_path / "libcuda.so.1").write_bytes(stub())
    code = "import ctypes, sys; print(*{ctypes.CDLL('libcuda.so.1')[name]() for name in sys.argv[1:]})"
    command = [sys.executable, "-c", code, *names]
    assert "cuLaunchKernel" in names
    assert subprocess.check_output(command, env={"LD_LIBRARY_PATH": str(tmp_path)}) == b"100\n"
