"""The Docker engine. Nothing outside this package imports the docker SDK, and importing the package does not."""

from generator.engine.client import Engine, EngineFacts
from generator.engine.containers import RunRequest, RunResult

__all__ = ["Engine", "EngineFacts", "RunRequest", "RunResult"]
