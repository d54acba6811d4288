"""Which answers of a server may pass, and are tried again."""

import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import TypeVar

import httpx

from generator.core.errors import MachineError
from generator.core.retrying import TransientError, with_retries

T = TypeVar("T")

_STATUSES = (408, 429, 500, 502, 503, 504)
_ATTEMPTS = 8
#: Where nothing has answered yet, a wrong address is likelier than a fault.
FIRST_ATTEMPTS = 4
_LONGEST_WAIT = 300


def raise_if_transient(response: httpx.Response) -> None:
    if response.status_code not in _STATUSES:
        return
    reason = f"HTTP {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
    wait = _seconds(response.headers.get("Retry-After", "").strip())
    if wait > _LONGEST_WAIT:
        raise MachineError(
            f"{response.url.host} answers {reason}, and asks for a wait of {wait:.0f} s.", "Run this again after that."
        )
    raise TransientError(reason, wait=wait)


def _seconds(retry_after: str) -> float:
    try:
        if retry_after.isdigit():
            return int(retry_after[:12])
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0


def retried(job: str, attempt: Callable[[], T], attempts: int = _ATTEMPTS) -> T:
    """Makes a request until it gets through. `job` completes "Could not ..."."""

    def once() -> T:
        try:
            return attempt()
        except (httpx.TransportError, httpx.DecodingError) as error:
            raise TransientError(str(error) or type(error).__name__) from error

    try:
        return with_retries(once, f"Could not {job}", attempts, first_wait=0.2)
    except TransientError as fault:
        raise MachineError(
            f"Could not {job}: {fault} ({attempts} attempts).",
            "Check the address and that the server is up, then run this again; finished work is kept.",
        ) from fault
