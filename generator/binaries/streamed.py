"""Reads an ELF file of any size from a stream, in bounded memory and with no copy on disk.

Linkers put the loader's tables at a file's start, and patchelf moves them to its end. So both ends are kept whole.
Of the middle, only the dynamic section, the headers of fat binaries, and telling names and constants are kept.
"""

import bisect
from collections import deque
from collections.abc import Iterator

from generator.binaries import fatbin
from generator.binaries.elf import LONGEST_TELLING, SECTION_NAMES, TELLING, Elf, dynamic_span, parse_elf
from generator.oci.stream import Stream

_HEAD, _TAIL, _WINDOW = 160 << 20, 48 << 20, 64 << 10
_MOST_SCRAPS = 500_000
_FATBIN = fatbin.MAGIC.to_bytes(4, "little")


class OutOfReach(Exception):
    """Something that is needed has gone by, and was not kept."""


def read_streamed(content: Stream, size: int) -> Elf | None:
    """As `read_elf`. Raises OutOfReach."""
    excerpt = _Excerpt(content, size)
    return parse_elf(excerpt.read, size, skim=excerpt.skim)


class _Excerpt:
    def __init__(self, content: Stream, size: int) -> None:
        spans = [(0, size)]
        if size > _HEAD + _TAIL:
            spans = [(0, _HEAD), (size - _TAIL, _TAIL), dynamic_span(content.peek(_WINDOW))]
        self._spans = [(start, bytearray(length)) for start, length in spans]
        #: Short pieces, with their offsets.
        self._scraps: list[tuple[int, bytes]] = []
        self._at, self._size = 0, size
        self._stream = Stream(_recorded(content, self._spans))
        if len(spans) > 1:
            self._search()
        self._skip(size - self._at)

    def read(self, offset: int, size: int) -> bytes:
        for start, data in self._spans:
            if start <= offset and offset + size <= start + len(data):
                return bytes(memoryview(data)[offset - start : offset - start + size])
        if size:
            raise OutOfReach("its tables lie in the middle of a very large file")
        return b""

    def skim(self, offset: int, size: int) -> bytes:
        """As `read`, with zeros for what was not kept."""
        result = bytearray(size)
        first, last = (bisect.bisect(self._scraps, (at,)) for at in (offset - LONGEST_TELLING, offset + size))
        kept: list[tuple[int, bytes | bytearray]] = [*self._scraps[first:last], *self._spans]
        for start, data in kept:
            _copy(memoryview(data), start, result, offset)
        return bytes(result)

    def _search(self) -> None:
        while window := self._stream.peek(_WINDOW):
            before, found, _ = window.partition(_FATBIN)
            for pattern in (*TELLING, SECTION_NAMES):
                for match in pattern.finditer(before):
                    self._keep(self._at + match.start(), match[0])
            self._skip(len(before) - (0 if found or len(window) < _WINDOW else LONGEST_TELLING))
            if found:
                self._pass_container()
        self._scraps.sort()

    def _pass_container(self) -> None:
        """Keeps the headers of the fat binary that starts here. Its magic number may also be there by chance."""
        _, version, header_size, body_size = fatbin.CONTAINER.unpack(self._header(fatbin.CONTAINER.size))
        end = self._at + header_size + body_size
        if version != 1 or header_size < fatbin.CONTAINER.size or end > self._size:
            self._skip(len(_FATBIN))
            return
        self._skip(header_size)
        while self._at < end:
            _, header_size, payload_size, *_ = fatbin.ENTRY.unpack(self._header(fatbin.ENTRY.size))
            if header_size < fatbin.ENTRY.size or self._at + header_size + payload_size > end:
                return
            self._skip(header_size + payload_size)

    def _header(self, size: int) -> bytes:
        self._keep(self._at, data := self._stream.peek(size))
        return data.ljust(size, b"\0")

    def _keep(self, offset: int, data: bytes) -> None:
        self._scraps.append((offset, data))
        if len(self._scraps) > _MOST_SCRAPS:
            raise OutOfReach("it has more parts than can be kept in memory")

    def _skip(self, size: int) -> None:
        deque(self._stream.exactly(size), maxlen=0)
        self._at += size


def _recorded(content: Stream, spans: list[tuple[int, bytearray]]) -> Iterator[memoryview]:
    """Fills the spans as the file goes by. As a method it would form a cycle, which keeps them after their use."""
    offset = 0
    for piece in content.rest():
        for start, data in spans:
            _copy(piece, offset, data, start)
        offset += len(piece)
        yield piece


def _copy(source: memoryview, source_at: int, target: bytearray, target_at: int) -> None:
    """Copies what two pieces of one file have in common."""
    start, end = max(source_at, target_at), min(source_at + len(source), target_at + len(target))
    if start < end:
        memoryview(target)[start - target_at : end - target_at] = source[start - source_at : end - source_at]
