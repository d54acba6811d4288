"""A released name for `generator.verify.suite`."""

from generator.verify.suite import run_tests

__all__ = ["run_tests"]
