"""Runs a program whose failure is a fact to report, and no error."""

import signal
import subprocess
from collections.abc import Mapping


def output_of(*command: str, seconds: int, env: Mapping[str, str] | None = None) -> tuple[str, str | None]:
    """Runs a command. Returns its stdout followed by its stderr, and why it failed, if it did."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=seconds, env=env
        )
    except subprocess.TimeoutExpired:
        return "", f"no answer in {seconds} s"
    except OSError as error:
        return "", error.strerror
    output, status = done.stdout + done.stderr, done.returncode
    if status < 0:
        return output, f"{signal.strsignal(-status)} (signal {-status})"
    return output, f"exit status {status}" if status else None
