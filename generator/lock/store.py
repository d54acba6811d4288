"""Reads the locks under dockerfiles/."""

import json
import re
from pathlib import Path

from generator.core.errors import InputError
from generator.lock.model import FORMAT, LOCK_FILE, SCHEMA, Lock

# A lock's values go into Dockerfiles, so one that was edited must not be able to carry a quote or a command.
_PLAIN = re.compile(r'(?:[\s{}\[\],:0-9]++|null|"[A-Za-z0-9._%~][A-Za-z0-9._%~+!:@/-]*")*+')


def read_locks(root: Path) -> dict[str, Lock]:
    """Every lock that this tool made under `root`, by the name of its folder."""
    locks = {}
    for folder in sorted(root.iterdir()) if root.is_dir() else ():
        if not folder.is_symlink() and (lock := _read(folder / LOCK_FILE)):
            locks[folder.name] = lock
    return locks


def _read(path: Path) -> Lock | None:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return None
    if f'"{FORMAT}"' not in text:
        return None
    try:
        data = json.loads(text)
        if data["schema"] > SCHEMA:
            raise InputError(f"{path} has schema {data['schema']}; this release reads {SCHEMA}.", "Upgrade the tool.")
        if not _PLAIN.fullmatch(text):
            raise ValueError("a value holds characters that no name, version or hash has")
        return Lock.from_json(data)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged: {error}", "Restore it from version control, or delete it and run `lock`."
        ) from error
