"""Containers that have an owner and a deadline, and are always removed."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from generator.core import labels
from generator.core.errors import FactoryError
from generator.engine import images
from generator.engine.client import Engine
from generator.engine.model import RunRequest, RunResult
from generator.oci import tar

CDI_DEVICE = "nvidia.com/gpu=all"
#: Of each output stream only the end is kept, so that a chatty container cannot fill our memory.
OUTPUT_LIMIT = 4 << 20


def run(engine: Engine, request: RunRequest) -> RunResult:
    with started(engine, request) as container:
        return finish(engine, container, request.deadline)


@contextmanager
def started(engine: Engine, request: RunRequest) -> Iterator[str]:
    """The id of the running container, which is removed on the way out."""
    remove_abandoned(engine)
    with engine.doing(f"create a container from {request.image}"):
        container: str = engine.api.create_container(
            request.image,
            command=None if request.command is None else list(request.command),
            entrypoint=None if request.entrypoint is None else list(request.entrypoint) or [""],
            user=request.user,
            environment=dict(request.env),
            labels={labels.OWNER: f"{_machine()} {os.getpid()}"},
            host_config=_host_config(engine, request),
            healthcheck={"Test": ["NONE"]},
            platform=_platform(engine, request.image),
            use_config_proxy=False,
        )["Id"]
    try:
        with engine.doing(f"start a container from {request.image}"):
            if request.files:
                engine.api.put_archive(container, "/", tar.packed(request.files, 0o755))
            engine.api.start(container)
        yield container
    finally:
        _remove(engine, container)


def finish(engine: Engine, container: str, deadline: float) -> RunResult:
    """Waits for the container's end, or kills it after `deadline` seconds."""
    began = time.monotonic()
    with engine.doing("follow a container"):
        while (state := engine.api.inspect_container(container)["State"])["Running"]:
            waited = time.monotonic() - began
            if waited > deadline:
                with suppress(FactoryError):
                    send_signal(engine, container, "KILL")
                break
            time.sleep(min(0.5, 0.02 + waited / 20))
    seconds = time.monotonic() - began
    return RunResult(
        status=None if state["Running"] else state["ExitCode"],
        stdout=output(engine, container),
        stderr=output(engine, container, stderr=True),
        seconds=seconds,
        out_of_memory=bool(state.get("OOMKilled")),
    )


def output(engine: Engine, container: str, *, stderr: bool = False) -> str:
    """What the container has written so far."""
    kept = bytearray()
    with engine.doing("read a container's output"):
        for chunk in engine.api.logs(container, stdout=not stderr, stderr=stderr, stream=True, follow=False):
            kept += chunk
            del kept[:-OUTPUT_LIMIT]
    return kept.decode(errors="replace")


def send_signal(engine: Engine, container: str, signal: str) -> None:
    with engine.doing("signal a container"):
        engine.api.kill(container, signal)


def remove_abandoned(engine: Engine) -> list[str]:
    """Removes the containers whose owner ran on this machine and is gone."""
    with engine.doing("list containers"):
        owned = engine.api.containers(all=True, filters={"label": labels.OWNER})
    abandoned = []
    for container in owned:
        machine, _, pid = container["Labels"][labels.OWNER].rpartition(" ")
        if machine == _machine() and pid.isdigit() and not _alive(int(pid)):
            _remove(engine, container["Id"])
            abandoned.append(container["Id"])
    return abandoned


def _platform(engine: Engine, reference: str) -> str | None:
    """The containerd store looks for its own architecture in an index, also when only another was pulled."""
    image = images.inspect(engine, reference) if engine.facts.containerd_store else None
    return f"linux/{image.arch}" if image and image.arch not in ("", engine.facts.arch) else None


def _remove(engine: Engine, container: str) -> None:
    # A failure here must not hide the caller's own; the next run tries again.
    with suppress(FactoryError), engine.doing("remove a container"):
        engine.api.remove_container(container, force=True, v=True)


def _machine() -> str:
    """Names the space in which our process id means something."""
    try:
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return socket.gethostname()


def _alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


def _host_config(engine: Engine, request: RunRequest) -> Any:
    from docker.types import DeviceRequest, LogConfig

    devices = {
        None: None,
        "gpus": [DeviceRequest(count=-1, capabilities=[["gpu"]])],
        "cdi": [DeviceRequest(driver="cdi", device_ids=[CDI_DEVICE])],
    }
    return engine.api.create_host_config(
        network_mode="host" if request.host_network else "none",
        read_only=request.read_only,
        tmpfs={"/tmp": "rw,exec,mode=1777"} if request.read_only else None,
        device_requests=devices[request.gpu],
        log_config=LogConfig(type="json-file"),
    )
