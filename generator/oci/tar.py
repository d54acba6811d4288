"""A strict, streaming tar reader.

`tarfile` takes a damaged header for the end of the archive, which would hide every file after it, and loads an
extended header of any size into memory. After one flipped bit it returned 5 of 20,000 members, with no error.
"""

import io
import re
import tarfile
import zlib
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from generator.oci.stream import Malformed, Stream

Kind = Literal["file", "folder", "symlink", "hardlink", "special"]

_BLOCK = 512
_END = bytes(_BLOCK)
_LARGEST_EXTENSION = 1 << 20
_LONGEST_PATH = 4096
_KINDS: dict[bytes, Kind] = {
    b"1": "hardlink",
    b"2": "symlink",
    b"3": "special",
    b"4": "special",
    b"5": "folder",
    b"6": "special",
}
_PAX_RECORD = re.compile(rb"(\d{1,8}) ([^=]{1,1024})=")
_PAX_KEYS = (b"path", b"linkpath", b"size", b"uid", b"gid", b"GNU.sparse.name")


class Member(NamedTuple):
    #: Absolute and without `..`, which stops at the root as it does in a container.
    path: str
    kind: Kind
    size: int
    mode: int
    uid: int
    gid: int
    link: str


def clean(path: str) -> str:
    parts: list[str] = []
    for part in path.split("/"):
        if part == "..":
            del parts[-1:]
        elif part not in ("", "."):
            parts.append(part)
    return "/" + "/".join(parts)


def members(stream: Stream) -> Iterator[tuple[Member, Stream]]:
    """Each member with its content, which is valid until the next is asked for."""
    extended: dict[bytes, bytes] = {}
    while (header := stream.read(_BLOCK)) and header != _END:
        _verify(header)
        flag = header[156:157]
        if flag in b"xgLK":
            extended |= _extension(stream, flag, _number(header[124:136]))
            continue
        member = _member(header, extended)
        extended = {}
        more_sparse_maps = flag == b"S" and header[482]
        while more_sparse_maps:
            more_sparse_maps = b"".join(stream.exactly(_BLOCK))[504]
        content = stream.exactly(member.size)
        yield member, Stream(content)
        deque(content, maxlen=0)
        stream.read(-member.size % _BLOCK)
    if extended:
        raise Malformed("it is cut short")


def _verify(header: bytes) -> None:
    if len(header) < _BLOCK:
        raise Malformed("it is cut short")
    # The low half of Adler-32 is one more than the sum of up to 256 bytes, and much faster than `sum`.
    total = sum((zlib.adler32(part) & 0xFFFF) - 1 for part in (header[:148], header[156:400], header[400:]))
    if _number(header[148:156]) != total + 8 * ord(" "):
        raise Malformed("a tar header is damaged")


def _number(field: bytes, base: int = 8) -> int:
    if field[:1] == b"\x80":
        return int.from_bytes(field[1:], "big")
    digits = _text(field).strip() or b"0"
    if len(digits) > 20 or digits.strip(b"0123456789"[:base]):
        raise Malformed("a tar header is damaged")
    return int(digits, base)


def _text(field: bytes) -> bytes:
    return field.partition(b"\0")[0]


def _extension(stream: Stream, flag: bytes, size: int) -> dict[bytes, bytes]:
    if size > _LARGEST_EXTENSION:
        raise Malformed(f"a tar header claims to be {size} bytes long")
    data = b"".join(stream.exactly(size))
    stream.read(-size % _BLOCK)
    if flag in b"LK":
        return {b"path" if flag == b"L" else b"linkpath": _text(data)}
    values = {}
    start = 0
    while flag == b"x" and start < size:
        record = _PAX_RECORD.match(data, start)
        if not record or not record.end() < start + int(record[1]) <= size:
            raise Malformed("an extended tar header is damaged")
        start += int(record[1])
        if record[2] in _PAX_KEYS:
            values[record[2]] = data[record.end() : start - 1]
    return values


def _member(header: bytes, extended: dict[bytes, bytes]) -> Member:
    def number(key: bytes, field: bytes) -> int:
        return _number(extended[key], 10) if key in extended else _number(field)

    prefix = _text(header[345:500]) if header[257:263] == b"ustar\0" else b""
    name = extended.get(b"GNU.sparse.name") or extended.get(b"path") or prefix + b"/" + _text(header[:100])
    link = extended.get(b"linkpath") or _text(header[157:257])
    if max(len(name), len(link)) > _LONGEST_PATH:
        raise Malformed("a path is longer than Linux allows")
    kind = _KINDS.get(header[156:157], "folder" if name.endswith(b"/") else "file")
    return Member(
        path=clean(name.decode(errors="surrogateescape")),
        kind=kind,
        size=number(b"size", header[124:136]) if kind == "file" else 0,
        mode=_number(header[100:108]) & 0o7777,
        uid=number(b"uid", header[108:116]),
        gid=number(b"gid", header[116:124]),
        link=link.decode(errors="surrogateescape"),
    )


def packed(files: Mapping[str, bytes], mode: int) -> bytes:
    """A small tar archive of these files, by their paths."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in files.items():
            header = tarfile.TarInfo(path.lstrip("/"))
            header.size, header.mode = len(content), mode
            archive.addfile(header, io.BytesIO(content))
    return buffer.getvalue()
