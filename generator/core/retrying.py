"""Tries again what failed in a way that often passes."""

import re
from collections.abc import Callable
from typing import TypeVar

import tenacity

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

    def __init__(self, message: str, remedy: str = "", *, wait: float = 0) -> None:
        super().__init__(message, remedy)
        #: The seconds for which the server asked us to wait.
        self.wait = wait


def is_transient(output: str) -> bool:
    """Whether a program's output tells of such a failure."""
    return bool(_TRANSIENT.search(output))


def with_retries(job: Callable[[], T], what: str = "A download failed", attempts: int = 3, first_wait: float = 1) -> T:
    """Calls `job` until it raises no TransientError, doubling the wait. The last one is raised."""
    backoff = tenacity.wait_exponential(multiplier=first_wait, max=15) + tenacity.wait_random(0, 0.1)

    def wait(state: tenacity.RetryCallState) -> float:
        fault = state.outcome and state.outcome.exception()
        assert isinstance(fault, TransientError)
        seconds = max(fault.wait, backoff(state))
        if seconds >= 1 and state.attempt_number < attempts:
            progress.say(f"{what} on try {state.attempt_number}; trying again in {seconds:.0f} s.")
        return seconds

    retry = tenacity.retry_if_exception_type(TransientError)
    return tenacity.Retrying(retry=retry, stop=tenacity.stop_after_attempt(attempts), wait=wait, reraise=True)(job)
