"""Says which library held the instruction, just before SIGILL ends the process."""

from __future__ import annotations

import ctypes
import os
import signal
from typing import Callable

_SA_SIGINFO, _SA_RESETHAND = 4, 0x80000000
#: x86's `ud2`, which compilers emit on purpose. It stops every CPU, however new.
_TRAP = b"\x0f\x0b"


class _Info(ctypes.Structure):
    _fields_ = (("signo", ctypes.c_int), ("errno", ctypes.c_int), ("code", ctypes.c_int), ("address", ctypes.c_size_t))


_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(_Info), ctypes.c_void_p)


class _Action(ctypes.Structure):
    """`struct sigaction` of glibc and musl, on amd64 and arm64."""

    _fields_ = (
        ("handler", ctypes.c_size_t),
        ("mask", ctypes.c_ulong * 16),
        ("flags", ctypes.c_uint),
        ("restorer", ctypes.c_void_p),
    )


#: What the kernel points to must outlive the call that installs it.
_installed: list[object] = []


def mapped_files() -> list[tuple[int, int, str]]:
    """The start, end and path of each file mapping of this process."""
    with open("/proc/self/maps", errors="replace") as maps:
        rows = [line.rstrip("\n").split(None, 5) for line in maps]
    spans = [(row[0].split("-"), row[5]) for row in rows if len(row) == 6 and row[5].startswith("/")]
    return [(int(start, 16), int(end, 16), path) for (start, end), path in spans]


def report_to(report: Callable[[dict[str, object]], None]) -> None:
    """Installs a handler that runs once. The instruction is then tried again, and kills the process."""
    if os.environ.get("PROBE_EMULATOR") and os.uname().machine == "x86_64":
        return  # qemu 7.2 calls a handler on a misaligned stack, which Python does not survive.
    libc = ctypes.CDLL(None)

    def handle(number: int, info: ctypes._Pointer[_Info], context: int) -> None:
        if info.contents.code <= 0:  # Sent by a process: there is no instruction to try again.
            libc["raise"](number)
            return
        address = info.contents.address
        library = next((path for start, end, path in mapped_files() if start <= address < end), None)
        report({"library": library, "trap": ctypes.string_at(address, 2) == _TRAP})

    handler = _Handler(handle)
    _installed.append(handler)
    address = ctypes.cast(handler, ctypes.c_void_p).value or 0
    libc.sigaction(signal.SIGILL, ctypes.byref(_Action(handler=address, flags=_SA_SIGINFO | _SA_RESETHAND)), None)
