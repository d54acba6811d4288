import gzip
import io
import random
import zlib

import pytest
import zstandard

from generator.oci.compression import Compression, compressed

WORDS = [random.Random(number).randbytes(number % 13 + 2) for number in range(3000)]
DATA = b"".join(random.Random(0).choices(WORDS, k=700_000))


def pack(data, compression, threads=2):
    return b"".join(compressed(io.BytesIO(data), compression, threads))


@pytest.mark.parametrize("size", [0, 1, 1 << 20, (1 << 20) + 1, len(DATA)])
def test_round_trip(size):
    reader = zlib.decompressobj(31)  # It stops after one member, as some engines' readers do.
    assert reader.decompress(pack(DATA[:size], Compression.GZIP)) == DATA[:size]
    assert reader.eof
    assert zstandard.ZstdDecompressor().decompressobj().decompress(pack(DATA[:size], Compression.ZSTD)) == DATA[:size]


@pytest.mark.parametrize("compression", Compression)
def test_the_number_of_cores_does_not_change_the_bytes(compression):
    assert pack(DATA * 3, compression, threads=1) == pack(DATA * 3, compression, threads=5)


def test_gzip_is_about_as_small_as_the_usual_level():
    assert len(pack(DATA, Compression.GZIP)) < 1.03 * len(gzip.compress(DATA, 6))
