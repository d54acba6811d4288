"""Progress on stderr: a spinner on a terminal, plain lines elsewhere."""

import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_spinner = threading.Lock()


def printable(text: str) -> str:
    """`text` without terminal escapes or control characters, newline and tab apart."""
    return _ESCAPES.sub("", text)


def say(text: str) -> None:
    sys.stderr.write(printable(text) + "\n")
    sys.stderr.flush()


@contextmanager
def step(title: str) -> Iterator[None]:
    """Announces long work, and says how long it took."""
    started = time.monotonic()
    spinning = sys.stderr.isatty() and _spinner.acquire(blocking=False)
    display: AbstractContextManager[object] = nullcontext()
    if spinning:
        from rich.console import Console
        from rich.text import Text

        display = Console(stderr=True).status(Text(printable(title)))
    else:
        say(f"{title} ...")
    try:
        with display:
            yield
    finally:
        if spinning:
            _spinner.release()
    say(f"{title}: {time.monotonic() - started:.1f} s")
