"""What the dynamic loader and the CUDA driver would read from an ELF file.

pyelftools was 14 times slower on the same libraries, and does not bound its reads.
"""

import struct
import sys
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any

from generator.oci.stream import Malformed

MAGIC = b"\x7fELF"

_ARCHES = {3: "386", 21: "ppc64le", 22: "s390x", 40: "arm", 62: "amd64", 183: "arm64", 243: "riscv64"}
_HEADER = struct.Struct("<16xHH12xQQ8xH2xHH")
_SEGMENT = struct.Struct("<I4xQQ8xQ16x")
_SECTION = struct.Struct("<II16xQQ24x")
_DYNAMIC = struct.Struct("<qQ")
_VERSION_DEFINITION = struct.Struct("<12xII")
_VERSION_FILE = struct.Struct("<2xHIII")
_VERSION_NEED = struct.Struct("<4xH2xII")
_WORD = struct.Struct("<I")
_EXECUTABLE, _SHARED = 2, 3
_PT_LOAD, _PT_DYNAMIC = 1, 2
_SHT_NOBITS = 8
_NEEDED, _STRTAB, _SONAME, _RPATH, _RUNPATH, _VERDEF, _VERNEED = 1, 5, 14, 15, 29, 0x6FFFFFFC, 0x6FFFFFFE
_WEAK = 2
#: Limits far above any real file, against one that lies.
_LARGEST_TABLE, _LONGEST_STRING, _ALL_STRINGS, _MOST_VERSIONS = 8 << 20, 32 << 10, 128 << 10, 2048
_FATBIN_MAGIC = 0xBA55ED50
#: Magic, version, header size, body size.
_CONTAINER = struct.Struct("<IHHQ")
#: Kind, header size, payload size, architecture, flags.
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")
#: Other kinds, such as the IR for link-time optimisation, are nothing that a driver can run.
_PREFIXES = {1: "compute", 2: "sm"}
_ARCH_SPECIFIC, _FAMILY_SPECIFIC = 0x100000, 0x200000


@dataclass(frozen=True, slots=True)
class Elf:
    #: As Docker names platforms.
    arch: str
    soname: str | None = None
    needed: tuple[str, ...] = ()
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    #: Symbol versions that it needs, each with its library: `("libc.so.6", "GLIBC_2.34")`.
    wants: tuple[tuple[str, str], ...] = ()
    defines: tuple[str, ...] = ()
    #: Fat binary entries for each target.
    gpu_code: Mapping[str, int] = field(default_factory=dict)
    #: Tells two builds of a library apart where neither states its version.
    fingerprint: tuple[int, int] = (0, 0)
    #: Why it cannot be loaded.
    damage: str | None = None


def read_elf(file: IO[bytes], size: int) -> Elf | None:
    """Reads the first `size` bytes of `file`. None for what no loader maps: objects, cores and GPU binaries."""
    parser = _Parser(file, size)
    try:
        return parser.parse()
    except Malformed as error:
        return Elf(parser.arch, damage=str(error))


class _Parser:
    def __init__(self, file: IO[bytes], size: int) -> None:
        self.arch = "unknown"
        self._file, self._size = file, size
        self._loads: list[tuple[int, int, int]] = []
        self._strings = 0
        self._string_budget = _ALL_STRINGS

    def parse(self) -> Elf | None:
        header = self._read(0, 20)
        order = ">" if header[5] == 2 else "<"
        kind, machine = struct.unpack_from(f"{order}HH", header, 16)
        if kind not in (_EXECUTABLE, _SHARED) or machine not in _ARCHES:
            return None
        self.arch = _ARCHES[machine]
        if header[4:6] != b"\2\1":
            # CUDA exists only for 64-bit little-endian machines.
            return Elf(self.arch)
        _, _, segments_at, sections_at, segment_count, section_count, names_index = self._one(_HEADER, 0)
        dynamic = self._dynamic(self._table(_SEGMENT, segments_at, segment_count))
        tags = dict(dynamic)
        if _STRTAB in tags:
            self._strings = self._offset(tags[_STRTAB])
        return Elf(
            self.arch,
            soname=self._string(tags[_SONAME]) if _SONAME in tags else None,
            needed=tuple(self._string(value) for tag, value in dynamic if tag == _NEEDED),
            rpath=tuple(self._string(tags[_RPATH]).split(":")) if _RPATH in tags else (),
            runpath=tuple(self._string(tags[_RUNPATH]).split(":")) if _RUNPATH in tags else (),
            wants=tuple(self._wants(self._offset(tags[_VERNEED]))) if _VERNEED in tags else (),
            defines=tuple(self._defines(self._offset(tags[_VERDEF]))) if _VERDEF in tags else (),
            gpu_code=self._gpu_code(self._table(_SECTION, sections_at, section_count), names_index),
            fingerprint=(self._size, zlib.crc32(self._read(0, min(self._size, 1 << 16)))),
        )

    def _read(self, offset: int, size: int) -> bytes:
        if offset + size > self._size:
            raise Malformed("it is cut short, or points past its own end")
        self._file.seek(offset)
        return self._file.read(size)

    def _one(self, layout: struct.Struct, offset: int) -> tuple[Any, ...]:
        return layout.unpack(self._read(offset, layout.size))

    def _table(self, layout: struct.Struct, offset: int, count: int) -> list[tuple[Any, ...]]:
        if count * layout.size > _LARGEST_TABLE:
            raise Malformed(f"it claims a table of {count} rows")
        return list(layout.iter_unpack(self._read(offset, count * layout.size))) if count else []

    def _offset(self, address: int) -> int:
        for offset, start, size in self._loads:
            if start <= address < start + size:
                return offset + address - start
        raise Malformed("it points outside its own segments")

    def _string(self, index: int) -> str:
        start = self._strings + index
        for size in (128, _LONGEST_STRING):
            text, ended, _ = self._read(start, max(0, min(size, self._size - start))).partition(b"\0")
            if ended:
                self._string_budget -= len(text) + 1
                if self._string_budget < 0:
                    raise Malformed("it names more libraries and folders than any real file")
                return sys.intern(text.decode(errors="surrogateescape"))
        raise Malformed("a name in it has no end")

    def _dynamic(self, segments: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
        self._loads = [(offset, address, size) for kind, offset, address, size in segments if kind == _PT_LOAD and size]
        for offset, _, size in self._loads:
            self._read(offset + size, 0)
        for kind, offset, _, size in segments:
            if kind == _PT_DYNAMIC:
                rows = self._table(_DYNAMIC, offset, size // _DYNAMIC.size)
                return rows[: next((index for index, (tag, _) in enumerate(rows) if tag == 0), None)]
        return []

    def _chain(self, layout: struct.Struct, offset: int) -> Iterator[tuple[int, tuple[Any, ...]]]:
        """A linked list whose records end in the distance to the next."""
        for _ in range(_MOST_VERSIONS):
            record = self._one(layout, offset)
            yield offset, record
            if not record[-1]:
                return
            offset += record[-1]
        raise Malformed("its list of symbol versions has no end")

    def _wants(self, start: int) -> Iterator[tuple[str, str]]:
        for offset, (_, library, first, _) in self._chain(_VERSION_FILE, start):
            for _, (flags, name, _) in self._chain(_VERSION_NEED, offset + first):
                want = self._string(library), self._string(name)
                if not flags & _WEAK:
                    yield want

    def _defines(self, start: int) -> Iterator[str]:
        for offset, (first, _) in self._chain(_VERSION_DEFINITION, start):
            yield self._string(self._one(_WORD, offset + first)[0])

    def _gpu_code(self, sections: list[tuple[Any, ...]], names_index: int) -> dict[str, int]:
        if names_index < len(sections):
            names = self._read(sections[names_index][2], min(sections[names_index][3], _LARGEST_TABLE))
            for name, kind, offset, size in sections:
                if names.startswith(b".nv_fatbin\0", name) and kind != _SHT_NOBITS:
                    return dict(self._count_targets(offset, size))
        return {}

    def _count_targets(self, start: int, size: int) -> Counter[str]:
        """Counts the entries of an `.nv_fatbin` section for each target, such as `sm_86`, from the headers alone."""
        counts: Counter[str] = Counter()
        end = start + size
        while start < end:
            window = self._read(start, min(4096, end - start))
            if padding := len(window) - len(window.lstrip(b"\0")):
                start += padding
                continue
            if len(window) < _CONTAINER.size:
                raise Malformed("a fat binary is cut short")
            magic, _, header_size, body_size = _CONTAINER.unpack_from(window)
            if magic != _FATBIN_MAGIC or header_size < _CONTAINER.size:
                raise Malformed("its GPU code section holds something other than a fat binary")
            if start + header_size + body_size > end:
                raise Malformed("a fat binary is larger than its section")
            counts.update(self._targets(start + header_size, start + header_size + body_size))
            start += header_size + body_size
        return counts

    def _targets(self, start: int, end: int) -> Iterator[str]:
        while start < end:
            kind, header_size, payload_size, arch, flags = _ENTRY.unpack(self._read(start, _ENTRY.size))
            start += header_size + payload_size
            if header_size < _ENTRY.size or start > end:
                raise Malformed("a fat binary entry does not fit its container")
            if kind in _PREFIXES:
                if not 10 <= arch <= 999:
                    raise Malformed(f"a fat binary entry names the architecture {arch}")
                suffix = "a" if flags & _ARCH_SPECIFIC else "f" if flags & _FAMILY_SPECIFIC else ""
                yield f"{_PREFIXES[kind]}_{arch}{suffix}"
