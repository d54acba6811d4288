"""Layer compression on every core. The output depends on the input alone, not on the number of cores."""

import os
import struct
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from enum import StrEnum
from functools import partial
from typing import IO

import zstandard
from zlib_ng import zlib_ng

_BLOCK = 1 << 20
_WINDOW = 32 << 10
#: No name and no time.
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_GZIP_LEVEL = 5
_ZSTD_LEVEL = 3
#: Each thread holds buffers.
_MOST_THREADS = 8


class Compression(StrEnum):
    GZIP = "gzip"
    ZSTD = "zstd"


def compressed(file: IO[bytes], compression: Compression, threads: int | None = None) -> Iterator[bytes]:
    blocks = iter(partial(file.read, _BLOCK), b"")
    threads = threads or min(os.cpu_count() or 1, _MOST_THREADS)
    return _zstd(blocks, threads) if compression is Compression.ZSTD else _gzip(blocks, threads)


def _zstd(blocks: Iterator[bytes], threads: int) -> Iterator[bytes]:
    compressor = zstandard.ZstdCompressor(level=_ZSTD_LEVEL, threads=threads).compressobj()
    yield from map(compressor.compress, blocks)
    yield compressor.flush()


def _gzip(blocks: Iterator[bytes], threads: int) -> Iterator[bytes]:
    """One gzip member, made as pigz makes it: each block is deflated with the end of the last as its dictionary."""
    yield _GZIP_HEADER
    checksum, size, window = 0, 0, b""
    pending: deque[Future[bytes]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for block in blocks:
            pending.append(pool.submit(_deflate, block, window, zlib_ng.Z_SYNC_FLUSH))
            checksum, size, window = zlib_ng.crc32(block, checksum), size + len(block), block[-_WINDOW:]
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    yield _deflate(b"", b"", zlib_ng.Z_FINISH) + struct.pack("<II", checksum, size & 0xFFFFFFFF)


def _deflate(block: bytes, window: bytes, flush: int) -> bytes:
    compressor = zlib_ng.compressobj(_GZIP_LEVEL, zlib_ng.DEFLATED, -zlib_ng.MAX_WBITS, zdict=window)
    return compressor.compress(block) + compressor.flush(flush)
