"""The one place where faults that may pass are retried."""

import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import TypeVar

import httpx
import tenacity

from generator.core import progress
from generator.core.errors import MachineError

T = TypeVar("T")

_STATUSES = (408, 429, 500, 502, 503, 504)
_ATTEMPTS = 8
#: Where nothing has answered yet, a wrong address is likelier than a fault.
FIRST_ATTEMPTS = 4
_LONGEST_WAIT = 300
_backoff = tenacity.wait_exponential(multiplier=0.2, max=15) + tenacity.wait_random(0, 0.1)


class Transient(Exception):
    """A fault that may pass, and how many seconds the server asked us to wait."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


def raise_if_transient(response: httpx.Response) -> None:
    if response.status_code not in _STATUSES:
        return
    reason = f"HTTP {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
    wait = _seconds(response.headers.get("Retry-After", "").strip())
    if wait > _LONGEST_WAIT:
        raise MachineError(
            f"{response.url.host} answers {reason}, and asks for a wait of {wait:.0f} s.", "Run this again after that."
        )
    raise Transient(reason, wait)


def _seconds(retry_after: str) -> float:
    try:
        if retry_after.isdigit():
            return int(retry_after[:12])
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0


def retried(job: str, attempt: Callable[[], T], attempts: int = _ATTEMPTS) -> T:
    """`job` completes "Could not ..."."""

    def once() -> T:
        try:
            return attempt()
        except (httpx.TransportError, httpx.DecodingError) as error:
            raise Transient(str(error) or type(error).__name__) from error

    def wait(state: tenacity.RetryCallState) -> float:
        fault = state.outcome and state.outcome.exception()
        assert isinstance(fault, Transient)
        seconds = max(fault.wait, _backoff(state))
        if seconds >= 1 and state.attempt_number < attempts:
            progress.say(f"Could not {job} ({fault}); trying again in {seconds:.0f} s")
        return seconds

    try:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Transient),
            stop=tenacity.stop_after_attempt(attempts),
            wait=wait,
            reraise=True,
        )(once)
    except Transient as fault:
        raise MachineError(
            f"Could not {job}: {fault} ({attempts} attempts).",
            "Check the address and that the server is up, then run this again; finished work is kept.",
        ) from fault
