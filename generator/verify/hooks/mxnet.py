"""MXNet links the NVIDIA driver, so it cannot be imported without one. The CPU levels lend it a stub.

The stub is written here, byte by byte, so that testing needs neither a compiler nor a download.
"""

import struct
from collections.abc import Sequence

from generator.verify.hooks import Extras

_DRIVER = "libcuda.so.1"
#: What the MXNet wheels import from the driver.
_FUNCTIONS = (
    "cuDeviceGet",
    "cuDevicePrimaryCtxRetain",
    "cuGetErrorString",
    "cuGraphKernelNodeGetParams",
    "cuGraphNodeGetType",
    "cuLaunchKernel",
    "cuModuleGetFunction",
    "cuModuleLoadData",
    "cuModuleLoadDataEx",
    "cuModuleUnload",
)
#: mov eax, 100 (CUDA_ERROR_NO_DEVICE); ret
_NO_DEVICE = b"\xb8\x64\x00\x00\x00\xc3"
_PAGE = 0x1000


def extras(gpu: bool, arch: str) -> Extras:
    return Extras() if gpu or arch != "amd64" else Extras(libraries={_DRIVER: _library(_DRIVER, _FUNCTIONS)})


def _library(soname: str, functions: Sequence[str]) -> bytes:
    """An x86-64 shared library whose functions are all _NO_DEVICE: a page of headers and code, then the tables."""
    code_at, count = _PAGE - len(_NO_DEVICE), len(functions) + 1
    strings, symbols = f"\0{soname}\0".encode(), bytes(24)
    for name in functions:
        # A global function. Any section number but 0 says that it is defined.
        symbols += struct.pack("<IBBHQQ", len(strings), 0x12, 0, 1, code_at, len(_NO_DEVICE))
        strings += f"{name}\0".encode()
    # One bucket, whose chain runs from the last symbol to the first.
    hashes = struct.pack(f"<{3 + count}I", 1, count, count - 1, 0, *range(count - 1))

    dynamic_size = 7 * 16
    symbols_at = _PAGE + dynamic_size
    hashes_at = symbols_at + len(symbols)
    strings_at = hashes_at + len(hashes)
    # DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT, DT_SONAME, DT_NULL
    dynamic = struct.pack("<14Q", 4, hashes_at, 5, strings_at, 6, symbols_at, 10, len(strings), 11, 24, 14, 1, 0, 0)
    tables = dynamic + symbols + hashes + strings

    segments = (
        (1, 5, 0, _PAGE),  # PT_LOAD, r-x
        (1, 6, _PAGE, len(tables)),  # PT_LOAD, rw-
        (2, 6, _PAGE, dynamic_size),  # PT_DYNAMIC
        (0x6474E551, 6, 0, 0),  # PT_GNU_STACK: the stack need not be executable
    )
    # 64-bit, little-endian, ET_DYN, EM_X86_64, with the segments right after this header, and no sections.
    head = struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, 0, 0, 64, 56, len(segments), 0, 0, 0)
    for kind, rights, at, size in segments:
        head += struct.pack("<II6Q", kind, rights, at, at, at, size, size, _PAGE)
    return head.ljust(code_at, b"\0") + _NO_DEVICE + tables
