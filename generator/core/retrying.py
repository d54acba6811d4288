"""Which failures of a download are worth another try, and how often."""

import re
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from generator.core import progress
from generator.core.errors import MachineError

T = TypeVar("T")

# As uv, pip, apt and rattler word them.
_TRANSIENT = re.compile(
    r"connection (reset|closed|aborted|timed out)|(read|operation) timed out|network timeout|broken pipe"
    r"|temporary failure|unexpected (eof|end of file)|end of file before|error decoding response body|incomplete ?read"
    r"|remote ?disconnected|too many requests|bad gateway|service unavailable|gateway time-?out|internal server error",
    re.IGNORECASE,
)


class TransientError(MachineError):
    """The network failed in a way that often passes."""


def is_transient(output: str) -> bool:
    return bool(_TRANSIENT.search(output))


def with_retries(job: Callable[[], T]) -> T:
    def announce(state: RetryCallState) -> None:
        progress.say(f"A download failed on try {state.attempt_number}; trying again.")

    return Retrying(
        retry=retry_if_exception_type(TransientError),
        stop=stop_after_attempt(3),
        wait=wait_exponential(),
        before_sleep=announce,
        reraise=True,
    )(job)
