"""Reads any log as overlapping windows of bounded size, in a form that survives wrapping.

Phrases are looked for in *squashed* text: without colour codes, CI prefixes, white space, quotes and whatever is not
printable ASCII. So it does not matter where a terminal broke a line, or what was drawn around it.
"""

import codecs
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Protocol

from generator.core.progress import printable

BLOCK = 1 << 18
#: No phrase is longer than this. Windows overlap by four of these: a phrase, and context on both sides.
_REACH = 2048
_CONTEXT = 300
_SHOWN = 400
_WIDEST_WRAP = 200

_DROPPED = bytes([*range(33), *range(127, 256)]) + b"\"'`\\|"
_DROPPED_IN_LINE = _DROPPED.replace(b"\n", b"")
# Colour codes: real, or spelt out by JSON, `cat -v` and web pages.
_COLOURS = (
    (b"\x1b", re.compile(rb"\x1b(?:\[[0-?]{0,40}[@-~]|\][^\x07\x1b\n]{0,500}|\(B)")),
    *(
        (lead[-2:], re.compile(re.escape(lead) + rb"[\d;]{0,40}[mK]"))
        for lead in (b"\\u001b[", b"\\x1b[", b"^[[", "\ufffd[".encode(), "\u241b[".encode(), "\u2190[".encode())
    ),
)
_PREFIXES = re.compile(
    rb"""\n(?:[ ]{0,8}+(?:
        \[?(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d[.,\d]{0,10}+    # a timestamp
            (?:Z|[+-]\d\d:?\d\d)?\]?:?(?:[ ]std(?:out|err)[ ][FP]|[ ]\d\d[OE][ +])?
      | \[(?:rank|default)?\d{1,6}\]:?                                  # torchrun
      | \#\d{1,4}[ ]\d{1,6}\.\d{1,3}                                    # BuildKit
      | \(\w{1,60}[ ]pid=[^)\n]{1,40}\)                                 # Ray
      | [A-Z][a-z]{2}[ ][ \d]\d[ ][\d:]{8}[ ][^:\n]{1,100}+:            # syslog
      | [\w.-]{1,60}+[ ]{1,40}+\|                                       # Compose
      | [^\t\n]{1,60}+\t[^\t\n]{1,60}+\t(?=\d{4}-)                      # gh run view
    )){1,4}""",
    re.VERBOSE,
)
_NEW_MESSAGE = re.compile(
    rb"\W{0,8}(?:[DIWEF]\d{0,4} |[\w.]{0,80}(?:Error|Exception|Warning|ERROR|WARN|INFO|Traceback))"
)


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def squash(text: bytes) -> bytes:
    return text.translate(None, _DROPPED)


class Window:
    """A piece of a log. Positions are offsets into `squashed`."""

    def __init__(self, text: bytes, first_line: int, *, first: bool, last: bool) -> None:
        self._text = text
        self._first_line = first_line
        self._bare = _PREFIXES.sub(b"\n", b"\n" + text.replace(b"\r", b"\n"))[1:]
        self.cased = squash(self._bare)
        self.squashed = self.cased.lower()
        #: A match that starts outside these is seen, with all its context, in a neighbouring window.
        self.start = 0 if first else len(squash(self._bare[: _REACH // 2]))
        self.stop = len(self.squashed) - (0 if last else len(squash(self._bare[-_REACH:])))

    @cached_property
    def _line_ends(self) -> list[int]:
        return list(accumulate(map(len, self._bare.translate(None, _DROPPED_IN_LINE).split(b"\n"))))

    @cached_property
    def _message_ends(self) -> list[int]:
        """The ends of lines, less those that wrapping made: where the next word would not have fitted."""
        lines = self._bare.split(b"\n")
        width = max(map(len, lines))
        if width > _WIDEST_WRAP:
            return self._line_ends
        full = [len(line) + len(rest.lstrip().partition(b" ")[0]) >= width for line, rest in pairwise(lines)]
        if sum(full) == 1:  # Some line is always the longest, so it takes a next one that reads like its rest.
            at = full.index(True)
            full[at] = not _NEW_MESSAGE.match(lines[at + 1])
        return [end for end, wrapped in zip(self._line_ends, [*full, False], strict=True) if not wrapped]

    def bounds(self, start: int, end: int) -> tuple[int, int]:
        """Where the lines that hold this span begin and end."""
        return _enclosing(self._line_ends, start, end)

    def around(self, start: int, end: int) -> tuple[bytes, bytes, bytes]:
        """The span, between the rest of its message as far as that is near."""
        left, right = _enclosing(self._message_ends, start, end)
        text = self.squashed
        return text[max(left, start - _CONTEXT) : start], text[start:end], text[end : min(right, end + _CONTEXT)]

    def quote(self, start: int, end: int) -> tuple[int, str]:
        """The number and the text of the line that holds this span; of a long line, the part around it."""
        first, last = bisect_right(self._line_ends, start), bisect_left(self._line_ends, end)
        lines = self._text.replace(b"\r", b"\n").split(b"\n")
        number = self._first_line + self._text.count(b"\n", 0, sum(map(len, lines[:first])) + first)
        text = b" ".join(lines[first : last + 1])
        if len(text) > _SHOWN:
            wanted = max(0, squash(text).find(self.cased[start:end][:20]))
            at = bisect_right(list(accumulate(byte not in _DROPPED for byte in text)), wanted)
            left = max(0, min(at - _SHOWN // 4, len(text) - _SHOWN))
            text = b"..." * bool(left) + text[left : left + _SHOWN] + b"..." * (left + _SHOWN < len(text))
        return number, " ".join(printable(text.decode(errors="ignore")).split())


def _enclosing(ends: list[int], start: int, end: int) -> tuple[int, int]:
    first = bisect_right(ends, start)
    return ends[first - 1] if first else 0, ends[bisect_left(ends, end)]


def windows(log: Readable) -> Iterator[Window]:
    text, line, first = b"", 1, True
    for block in _utf8(log):
        if len(text) > BLOCK // 2:
            yield Window(text, line, first=first, last=False)
            line += text.count(b"\n", 0, -4 * _REACH)
            text, first = text[-4 * _REACH :], False
        text = _plain(text + block)
    yield Window(text, line, first=first, last=True)


def _plain(text: bytes) -> bytes:
    # Dropping NUL also reads the UTF-16 that PowerShell appends to a file of another encoding.
    text = text.replace(b"\0", b"").replace(b"\r\n", b"\n")
    for mark, colour in _COLOURS:
        if mark[:1] in text and mark in text:
            text = colour.sub(b"", text)
    return text


def _utf8(log: Readable) -> Iterator[bytes]:
    head = log.read(BLOCK)
    blocks = chain([head], iter(lambda: log.read(BLOCK), b""))
    # Binary noise can start like a byte-order mark; real UTF-16 is also full of NUL.
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and head.count(0) > len(head) // 4:
        return (text.encode(errors="replace") for text in codecs.iterdecode(blocks, "utf-16", "replace"))
    return blocks
