"""Text files as editors and shells save them, and the text that a value may hold."""

import json
import unicodedata
from pathlib import Path

from generator.core.errors import InputError
from generator.matrix import limits

#: Invisible, but part of ordinary Persian and Indic words, and of emoji.
_JOINERS = "\u200c\u200d"


def read_text(path: Path) -> str:
    """The file with Unix line ends and no byte order mark.

    A byte that is not UTF-8 becomes U+FFFD: harmless in a comment, refused by `fault_in` in a value.
    """
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > limits.FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {limits.FILE_BYTES // 2**20} MiB.")
    text = data.decode(json.detect_encoding(data), errors="replace").lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def fault_in(text: str) -> str | None:
    """Why no key may have this value, in words that follow the value; None if it is plain text."""
    if len(text) > limits.VALUE_CHARACTERS:
        return f"is longer than the limit of {limits.VALUE_CHARACTERS:,} characters."
    if "${{" in text:
        return "holds a workflow expression. Nothing is expanded here: write the value itself."
    if "\ufffd" in text:
        return "is not UTF-8. Save the file as UTF-8."
    if "\n" in text:
        return "holds a line break. A value is one line; write several values as a list."
    if not text.isprintable():
        for character in text:
            if unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp") and character not in _JOINERS:
                return f"holds the control or invisible character U+{ord(character):04X}. Remove it."
    return None
