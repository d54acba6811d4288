"""Reads /etc/ld.so.cache."""

import struct

from generator.oci.stream import Malformed

_OLD_MAGIC, _MAGIC = b"ld.so-1.7.0", b"glibc-ld.so.cache1.1"
_OLD_HEADER_SIZE, _OLD_ENTRY_SIZE, _HEADER_SIZE = 16, 12, 48
#: The offsets of the name and of the path.
_ENTRY = struct.Struct("<4xII12x")
_LONGEST_PATH, _MOST_ENTRIES = 1024, 50_000


def read_cache(data: bytes) -> dict[str, list[str]]:
    """The paths for each library name, in the order in which the loader tries them."""
    if data.startswith(_OLD_MAGIC):
        # Before glibc 2.32 the present format follows a table in the old one.
        end = _OLD_HEADER_SIZE + int.from_bytes(data[12:16], "little") * _OLD_ENTRY_SIZE
        data = data[end + -end % 8 :]
    count = int.from_bytes(data[20:24], "little")
    table = data[_HEADER_SIZE : _HEADER_SIZE + count * _ENTRY.size]
    if not data.startswith(_MAGIC) or count > _MOST_ENTRIES or len(table) != count * _ENTRY.size:
        raise Malformed("it is cut short, or is no loader cache")

    def text(offset: int) -> str:
        value, ended, _ = data[offset : offset + _LONGEST_PATH].partition(b"\0")
        if not ended:
            raise Malformed("it points past its own end")
        return value.decode(errors="surrogateescape")

    paths: dict[str, list[str]] = {}
    for name, path in _ENTRY.iter_unpack(table):
        paths.setdefault(text(name), []).append(text(path))
    return paths
