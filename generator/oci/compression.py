"""Layer compression on every core. The output depends on the input alone, not on the number of cores."""

import os
import shutil
from enum import StrEnum
from typing import IO

import zstandard
from zlib_ng import gzip_ng_threaded

GZIP_LEVEL = 5
_ZSTD_LEVEL = 3
#: Each thread holds buffers.
_MOST_THREADS = 8


class Compression(StrEnum):
    GZIP = "gzip"
    ZSTD = "zstd"


def compress(plain: IO[bytes], into: IO[bytes], compression: Compression, threads: int | None = None) -> None:
    threads = threads or min(os.cpu_count() or 1, _MOST_THREADS)
    if compression is Compression.ZSTD:
        zstandard.ZstdCompressor(level=_ZSTD_LEVEL, threads=threads).copy_stream(plain, into)
    else:
        with gzip_ng_threaded.open(into, "wb", GZIP_LEVEL, threads=threads) as writer:  # type: ignore[no-untyped-call]
            shutil.copyfileobj(plain, writer, 1 << 20)
