"""Reads one layer, and keeps of each file only what the rules will ask for."""

import codecs
import io
import re
from dataclasses import dataclass, field
from typing import IO

from generator.audit.reading import elf, secrets
from generator.components import frameworks
from generator.oci import tar
from generator.oci.stream import Malformed, Stream

_KEPT = re.compile(
    r"^/etc/(?:ld\.so\.|passwd$)|\.sh$|\.dist-info/RECORD$|/cudnn_version\.h$"
    + "".join(f"|/{re.escape(each.binaries.build_info)}$" for each in frameworks().values() if each.binaries.build_info)
)
_SHELL_SCRIPT = re.compile(rb"#![^\n]{0,60}\b(?:ba|da|a|z|k)?sh\b")
_REQUIREMENT = re.compile(rb"\nRequires-Dist:[^\n]*")
#: Of a text file only this much is read.
_TEXT_LIMIT = 4 << 20
_LARGEST_IN_MEMORY = 16 << 20
_MEMORY_BUDGET = 1 << 30
_BYTES_PER_FILE = 300


@dataclass(slots=True, eq=False)
class File:
    """An entry of a layer. Two paths to one file, such as hard links, give the same object."""

    kind: tar.Kind
    mode: int = 0o755
    uid: int = 0
    gid: int = 0
    link: str = ""
    elf: "elf.Elf | None" = None
    #: Only of scripts, loader settings and package metadata.
    content: bytes = field(default=b"", repr=False)
    secret: str | None = None


#: A layer's entries, by path.
Scan = list[tuple[str, File]]


class Scanner:
    """An ELF file's index comes at its end, so a large one passes through `spool`, which each overwrites."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._budget = _MEMORY_BUDGET

    def scan(self, stream: Stream) -> Scan:
        layer = []
        for member, content in tar.members(stream):
            file = File(member.kind, member.mode, member.uid, member.gid, member.link)
            if member.size:
                self._examine(file, member, content)
            self._spend(_BYTES_PER_FILE + 2 * len(member.path) + len(member.link) + len(file.content))
            layer.append((member.path, file))
        return layer

    def _spend(self, size: int) -> None:
        """Accounts for memory that stays in use."""
        self._budget -= size
        if self._budget < 0:
            raise Malformed("it holds more files than an audit can keep in memory")

    def _examine(self, file: File, member: tar.Member, content: Stream) -> None:
        path, start = member.path, content.peek(128)
        if start.startswith(elf.MAGIC):
            file.elf = elf.read_elf(self._seekable(content, member.size), member.size)
            self._spend(2 * len(repr(file.elf)))
        elif path.endswith((".dist-info/METADATA", ".egg-info/PKG-INFO")):
            file.content = b"".join(_REQUIREMENT.findall(content.read(_TEXT_LIMIT)))
        else:
            kept = _KEPT.search(path) or _SHELL_SCRIPT.match(start)
            is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            searched = (is_utf16 or b"\0" not in start) and secrets.worth_reading(path)
            text = content.read(_TEXT_LIMIT) if kept or searched else b""
            file.content = text if kept else b""
            if is_utf16:
                text = text.decode("utf-16", "replace").encode()
            file.secret = secrets.in_file(path, text) if searched else None

    def _seekable(self, content: Stream, size: int) -> IO[bytes]:
        if size <= _LARGEST_IN_MEMORY:
            return io.BytesIO(content.read(size))
        self._spool.seek(0)
        self._spool.writelines(content.take(size))
        return self._spool
