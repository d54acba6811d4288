"""An image as the rules see it: its config and its files."""

import codecs
import io
import json
import posixpath
import re
from functools import cached_property
from typing import IO

from generator.audit.reading import secrets
from generator.audit.reading.tree import File, Scan, Tree
from generator.binaries.elf import MAGIC, Elf, read_elf
from generator.components import frameworks
from generator.core.files import spool
from generator.oci import tar
from generator.oci.image import Image, member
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
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class ScannedImage(Image):
    """An image, with what one pass over its layers found. Raises Malformed."""

    def __init__(self, image: Image) -> None:
        found: dict[str, Scan] = {}
        with spool() as file:
            image.read_layers(_Scanner(file).scan, found.__setitem__)
        super().__init__(image.digest, json.loads(image.source.raw_config(image)), image.source, image.blobs)
        #: In the order of the layers.
        self.scans = [found[diff_id] for diff_id in self.diff_ids]
        self.tree = Tree(self.scans)
        self.history = [member(step, "created_by", str) for step in member(self.document, "history", list)]
        self.user = member(self.config, "User", str)
        self.workdir = member(self.config, "WorkingDir", str) or "/"
        self.entrypoint = self.words("Entrypoint") if any(self.words("Entrypoint")) else []
        self.path = self.folders_in("PATH", _DEFAULT_PATH)

    def folders_in(self, variable: str, default: str = "") -> list[str]:
        """The folders of a variable such as PATH."""
        return [self.absolute(folder) for folder in self.env.get(variable, default).split(":") if folder]

    def absolute(self, path: str) -> str:
        return posixpath.join(self.workdir, path).rstrip("/") or "/"

    def which(self, program: str) -> str | None:
        candidates = [self.absolute(program)] if "/" in program else [f"{folder}/{program}" for folder in self.path]
        return next(filter(self.tree.is_file, candidates), None)

    def elf(self, path: str) -> Elf | None:
        file = self.tree.get(path)
        return file.elf if file else None

    @cached_property
    def binaries(self) -> dict[str, Elf]:
        """Every program and shared library, by its real path."""
        return {f"{folder}/{name}": file.elf for folder, name, file in self.tree.walk() if file.elf}

    @cached_property
    def library_folders(self) -> dict[str, list[str]]:
        """For each name of a shared library, the folders in which it leads to a file."""
        found: dict[str, list[str]] = {}
        for folder, name, _ in self.tree.walk():
            if ".so" in name and self.tree.is_file(f"{folder}/{name}"):
                found.setdefault(name, []).append(folder)
        return found


class _Scanner:
    """Reads layers, and keeps of each file only what the rules will ask for.

    An ELF file's index comes at its end, so a large one passes through `spool`, which each overwrites.
    """

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._budget = _MEMORY_BUDGET

    def scan(self, stream: Stream) -> Scan:
        layer = []
        for entry, content in tar.members(stream):
            file = File(entry.kind, entry.mode, entry.uid, entry.gid, entry.link)
            if entry.size:
                self._examine(file, entry, content)
            self._spend(_BYTES_PER_FILE + 2 * len(entry.path) + len(entry.link) + len(file.content))
            layer.append((entry.path, file))
        return layer

    def _spend(self, size: int) -> None:
        """Accounts for memory that stays in use."""
        self._budget -= size
        if self._budget < 0:
            raise Malformed("it holds more files than an audit can keep in memory")

    def _examine(self, file: File, entry: tar.Member, content: Stream) -> None:
        path, start = entry.path, content.peek(128)
        if start.startswith(MAGIC):
            file.elf = read_elf(self._seekable(content, entry.size), entry.size)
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
