"""`downloads`: large files by URL and SHA-256."""

import re
from typing import Annotated

from pydantic import Field

from generator.core.errors import InputError
from generator.core.text import quoted
from generator.matrix.contents import image_path
from generator.matrix.document import Context, Node
from generator.matrix.fields import read_whole, read_with
from generator.matrix.service import Item
from generator.matrix.spec import Download


def _url(text: str) -> str:
    # No message repeats the URL: it may hold a password.
    if not re.fullmatch(r"(?i)https?://[\w.:\[\]-]+/[!-~]*", text, re.ASCII):
        raise InputError("A download's `url` is https://HOST/PATH or http://HOST/PATH, with no login or space.")
    return text


def _sha256(text: str) -> str:
    checksum = text.lower().removeprefix("sha256:")
    if not re.fullmatch("[0-9a-f]{64}", checksum):
        raise InputError(f"{quoted(text)} is not a SHA-256.", "`sha256sum FILE` prints its 64 digits.")
    return checksum


def _file(text: str) -> str:
    if text.endswith("/"):
        raise InputError(f"{quoted(text)} is a folder. `to` is the full path of the file.")
    return image_path(text)


class DownloadSection(Item, json_schema_extra={"required": ["url", "sha256", "to"]}):
    what = "a download"
    required = ("url", "sha256", "to")

    url: Annotated[str, read_with(_url)] = ""
    sha256: Annotated[str, read_with(_sha256)] = ""
    to: Annotated[str, read_with(_file)] = Field("", description="The file's full path in the image.")


def _downloads(node: Node, context: Context) -> tuple[Download, ...]:
    found: dict[str, Download] = {}
    for item in DownloadSection.read_all(node, context):
        if item.to in found:
            context.report(item.typed.place, f"Two downloads go to {quoted(item.to)}. Keep one of them.")
        found[item.to] = Download(item.url, item.sha256, item.to)
    return tuple(found.values())


Downloads = Annotated[tuple[Download, ...], read_whole(_downloads, tuple[DownloadSection, ...])]
