"""A released name for `generator.verify.model`."""

from generator.verify.model import Options, Result, all_findings

__all__ = ["Options", "Result", "all_findings"]
