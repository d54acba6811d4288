"""Tells a probe that missed its deadline for want of CPU time from one that hung."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

#: A probe that waited for a CPU for more than this part of the run has not had its full share.
_LONGEST_WAIT = 0.25
#: A probe sleeps if it was asleep in most samples of this last part of the run.
_ENDING = 0.25


@dataclass(frozen=True)
class Sample:
    """One look at a probe and all that it started. smoke_tests/probes/launch.py takes them."""

    #: Since the probe was launched.
    seconds: float
    #: Used so far.
    cpu_seconds: float
    #: Some thread was on a CPU, or in the run queue.
    runnable: bool


@dataclass(frozen=True)
class Usage:
    """How a probe spent the time until it was killed."""

    seconds: float
    cpu_seconds: float
    #: Ready to run, with no CPU to run on.
    waited_seconds: float
    asleep: bool

    @classmethod
    def of(cls, samples: Sequence[Sample], seconds: float) -> "Usage":
        """Time before the first sample and after the last counts as waiting: the launcher had no CPU either."""
        first, last = samples[0], samples[-1]
        slept = sum(later.seconds - earlier.seconds for earlier, later in pairwise(samples) if not later.runnable)
        slept += first.seconds  # More than 0 where the start of a long output was cut off.
        cpu_seconds = max(sample.cpu_seconds for sample in samples)
        ending = [sample.runnable for sample in samples if sample.seconds >= last.seconds * (1 - _ENDING)]
        asleep = ending.count(False) > ending.count(True)
        return cls(seconds, cpu_seconds, max(0, seconds - slept - cpu_seconds), asleep)

    @property
    def starved(self) -> bool:
        kept_waiting = self.waited_seconds > self.seconds * _LONGEST_WAIT
        return kept_waiting and not self.asleep
