"""The containers in which nvcc stores GPU code."""

import struct
from collections import Counter
from collections.abc import Callable, Iterator

from generator.oci.stream import Malformed

MAGIC = 0xBA55ED50
#: Magic, version, header size, body size.
CONTAINER = struct.Struct("<IHHQ")
#: Kind, header size, payload size, architecture, flags.
ENTRY = struct.Struct("<H2xIQ12xI8xQ")
#: Other kinds, such as the IR for link-time optimisation, are nothing that a driver can run.
_PREFIXES = {1: "compute", 2: "sm"}
_ARCH_SPECIFIC, _FAMILY_SPECIFIC = 0x100000, 0x200000

#: From an offset and a size to the bytes there.
Read = Callable[[int, int], bytes]


def count_targets(read: Read, start: int, size: int) -> Counter[str]:
    """Counts the entries of an `.nv_fatbin` section for each target, such as `sm_86`, from the headers alone."""
    counts: Counter[str] = Counter()
    end = start + size
    while start < end:
        window = read(start, min(4096, end - start))
        if padding := len(window) - len(window.lstrip(b"\0")):
            start += padding
            continue
        if len(window) < CONTAINER.size:
            raise Malformed("a fat binary is cut short")
        magic, _, header_size, body_size = CONTAINER.unpack_from(window)
        if magic != MAGIC or header_size < CONTAINER.size:
            raise Malformed("its GPU code section holds something other than a fat binary")
        if start + header_size + body_size > end:
            raise Malformed("a fat binary is larger than its section")
        counts.update(_targets(read, start + header_size, start + header_size + body_size))
        start += header_size + body_size
    return counts


def _targets(read: Read, start: int, end: int) -> Iterator[str]:
    while start < end:
        kind, header_size, payload_size, arch, flags = ENTRY.unpack(read(start, ENTRY.size))
        start += header_size + payload_size
        if header_size < ENTRY.size or start > end:
            raise Malformed("a fat binary entry does not fit its container")
        if kind in _PREFIXES:
            if not 10 <= arch <= 999:
                raise Malformed(f"a fat binary entry names the architecture {arch}")
            suffix = "a" if flags & _ARCH_SPECIFIC else "f" if flags & _FAMILY_SPECIFIC else ""
            yield f"{_PREFIXES[kind]}_{arch}{suffix}"
