"""Reads the events that a probe printed. smoke_tests/probes/harness.py defines them."""

import json
from dataclasses import dataclass, field
from typing import Any

from generator.verify.starvation import Sample

_MARKER = "@probe "


@dataclass
class Transcript:
    started: bool = False
    finished: bool = False
    #: The check that had begun, and not ended, when the output stopped.
    check: str | None = None
    passed: list[str] = field(default_factory=list)
    #: The reason for each check that did not run; under None, for the whole level.
    not_run: dict[str | None, str] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    #: Code and message.
    failure: tuple[str, str] | None = None
    samples: list[Sample] = field(default_factory=list)

    @classmethod
    def read(cls, stdout: str) -> "Transcript":
        """The image wrote this text, so a line that is no event is passed over."""
        transcript = cls()
        for line in stdout.split("\n"):
            if line.startswith(_MARKER):
                try:
                    transcript._take(json.loads(line.removeprefix(_MARKER)))
                except (ValueError, RecursionError):
                    continue
        return transcript

    def _take(self, event: object) -> None:
        match event:
            case {"started": 1}:
                self.started = True
            case {"finished": True}:
                self.finished = True
            case {"check": str(name)}:
                self.check = name
            case {"passed": str(name)}:
                self.passed.append(name)
                self.check = None
            case {"not_run": {"check": str() | None as check, "reason": str(reason)}}:
                self.not_run[check] = reason
                self.check = None
            case {"facts": dict(facts)}:
                self.facts |= facts
            case {"failed": {"code": str(code), "message": str(message)}}:
                self.failure = code, message
            case {"sample": {"seconds": int() | float() as at, "cpu_seconds": int() | float() as used, **rest}}:
                self.samples.append(Sample(at, used, rest.get("runnable") is True))
