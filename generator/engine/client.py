"""Finds the engine that answers, and turns the SDK's failures into ours."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from generator.core.errors import FactoryError, MachineError
from generator.core.platform import arch_name
from generator.engine.model import EngineFacts

if TYPE_CHECKING:
    from docker import APIClient

#: Where scripts/engine.sh listens.
PRIVATE_SOCKET = "/run/gpu-images/docker.sock"
_CONNECT_SECONDS = 20


def silence_limit() -> int:
    """Seconds for which the engine may say nothing before it counts as hung. Committing a large layer is silent."""
    return int(os.environ.get("GPU_IMAGES_ENGINE_TIMEOUT") or 900)


class NoPermission(MachineError):
    """An engine is there, and this user may not open its socket."""


class Engine:
    """A connection that threads can share: each gets its own SDK client."""

    def __init__(self, address: str | None = None) -> None:
        self._address = address
        self._local = threading.local()

    @classmethod
    def connect(cls) -> "Engine":
        """The engine of DOCKER_HOST or the current context; failing those, the private one."""
        try:
            return cls()._answering()
        except MachineError as error:
            if os.environ.get("DOCKER_HOST") or os.environ.get("DOCKER_CONTEXT") or not os.path.exists(PRIVATE_SOCKET):
                raise
            denied = error if isinstance(error, NoPermission) else None
        try:
            return cls(f"unix://{PRIVATE_SOCKET}")._answering()
        except MachineError:
            if denied:
                raise denied from None
            raise

    def _answering(self) -> "Engine":
        self.api.ping()
        return self

    @property
    def api(self) -> "APIClient":
        """This thread's SDK client. Only this package uses it."""
        if not hasattr(self._local, "api"):
            import docker

            timeout = min(_CONNECT_SECONDS, silence_limit())
            try:
                if self._address:
                    api = docker.APIClient(self._address, timeout=timeout)
                else:
                    api = docker.from_env(timeout=timeout).api
            except (docker.errors.DockerException, OSError, ValueError) as error:
                raise _unreachable(error) from error
            api.timeout = silence_limit()
            self._local.api = api
        client: APIClient = self._local.api
        return client

    @cached_property
    def facts(self) -> EngineFacts:
        with self.doing("ask the engine about itself"):
            info = self.api.info()
            networks = {network["Name"] for network in self.api.networks()}
        socket_path = getattr(self.api.get_adapter(self.api.base_url), "socket_path", None)
        return EngineFacts(
            address=f"unix://{socket_path}" if socket_path else os.environ.get("DOCKER_HOST") or self.api.base_url,
            version=info["ServerVersion"],
            arch=arch_name(info["Architecture"]),
            containerd_store="io.containerd.snapshotter" in str(info.get("DriverStatus")),
            has_bridge="bridge" in networks,
            root_dir=info.get("DockerRootDir", ""),
            info=info,
        )

    @contextmanager
    def doing(self, job: str) -> Iterator[None]:
        """Wraps calls to the engine. `job` completes "Could not ..."."""
        import docker.errors
        import requests
        import urllib3

        try:
            yield
        except docker.errors.APIError as error:
            raise refusal(job, str(error.explanation)) from error
        except (requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError, TimeoutError) as error:
            raise MachineError(
                f"Could not {job}: the engine stopped answering ({_root_cause(error)}).",
                "Restart the engine and run this again; finished work is kept.",
            ) from error
        except docker.errors.DockerException as error:
            raise refusal(job, str(error)) from error


def refusal(job: str, reason: str) -> FactoryError:
    """The error for a job that the engine turned down."""
    if "no space left on device" in reason.lower():
        return MachineError(f"Could not {job}: {reason}", "Free some of the engine's disk (`clean` helps).")
    return FactoryError(f"Could not {job}: {reason}")


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _unreachable(error: Exception) -> MachineError:
    cause = _root_cause(error)
    where = f" at {host}" if (host := os.environ.get("DOCKER_HOST")) else ""
    if "Permission denied" in cause:
        return NoPermission(
            f"You have no permission to use the Docker engine{where}: {cause}.",
            "Join the group that owns the engine's socket (usually `docker`), then log in again.",
        )
    return MachineError(
        f"No Docker engine answers{where}: {cause}.",
        "Start Docker, or set DOCKER_HOST. On Debian and Ubuntu, `make engine` in a clone starts a private one.",
    )
