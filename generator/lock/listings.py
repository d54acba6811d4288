"""How long `lock` trusts what the default index and conda-forge have listed.

One lock takes several runs of uv, and many mirrors let no page be cached. So each gets the life of PyPI's own.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from json import dumps
from pathlib import Path

from generator.core.cache import cache_entry
from generator.core.files import cache_dir

_PAGE_SECONDS, _METADATA_SECONDS = 600, 24 * 3600
_STARTED = time.time()
_forgotten_pages: set[str] = set()


def uv_cache() -> Path:
    """Unless the user names one, it is not that of their own uv, which would then trust the pages as long."""
    if named := os.environ.get("UV_CACHE_DIR"):
        return Path(named).absolute()
    return cache_entry("uv", f"{datetime.now(UTC):%Y-%m}", days=2)


def uv_settings(default_index: str) -> str:
    """The part of a uv.toml that names the default index. An entry's own `indexes` keep their cache headers."""
    life = f'{{ api = "max-age={_PAGE_SECONDS}", files = "max-age={_METADATA_SECONDS}" }}'
    return f"[[index]]\nurl = {dumps(default_index, ensure_ascii=False)}\ndefault = true\ncache-control = {life}\n"


def conda_answer(question: str) -> Path:
    """Where the solver's answer is kept, by a checksum of what it was asked."""
    return cache_entry("conda", f"{question}-{int(time.time() / _PAGE_SECONDS)}.json", days=1)


def forget_all() -> None:
    """Has every listing fetched again. uv's --refresh would do that in each of its runs."""
    _forget([*uv_cache().glob("simple-*/**/*.rkyv"), *cache_dir("conda").glob("*.json")], time.time())


def forget_page(package: str) -> bool:
    """Has a package's page fetched again, if it is from before this run. Returns whether it was."""
    if package in _forgotten_pages:  # A file server's clock may be behind ours, and callers loop on the answer.
        return False
    _forgotten_pages.add(package)
    return _forget(uv_cache().glob(f"simple-*/**/{package}.rkyv"), _STARTED)


def _forget(files: Iterable[Path], before: float) -> bool:
    if os.environ.get("UV_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        return False
    forgotten = False
    for file in files:
        with suppress(OSError):
            if file.stat().st_mtime < before:
                file.unlink()
                forgotten = True
    return forgotten
