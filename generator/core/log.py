"""`--verbose`: the commands that the tool runs and the requests that it makes, on stderr, with secrets masked."""

import logging
import os
import shlex
import sys
from typing import Any

from generator.core.progress import printable
from generator.core.text import without_secrets

log = logging.getLogger("generator")


class _Masking(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(without_secrets(f"+ {record.getMessage()}"))


def be_verbose() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Masking())
    # httpx talks to registries and indexes, and urllib3 to the engine.
    for name, level in {log.name: logging.DEBUG, "httpx": logging.INFO, "urllib3": logging.DEBUG}.items():
        logging.getLogger(name).setLevel(level)
        logging.getLogger(name).addHandler(handler)
    sys.addaudithook(_log_command)


def _log_command(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("subprocess.Popen", "os.exec"):
        log.debug("%s", shlex.join(map(os.fsdecode, arguments[1])))
