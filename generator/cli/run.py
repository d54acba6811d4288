import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from generator.cli import output
from generator.cli.options import Json
from generator.core.errors import InputError, MachineError
from generator.core.progress import say
from generator.engine import Engine
from generator.engine.attach import attach_method
from generator.matrix.spec import WORKSPACE
from generator.run.launch import Launch, plan
from generator.run.target import find_image


def run_command(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SELECT] [-- COMMAND]",
            help="An id, a glob, a framework's name or any image reference; then the command, bash by default.",
            show_default=False,
        ),
    ] = None,
    print_only: Annotated[bool, typer.Option("--print", help="Show the `docker run` line; start nothing.")] = False,
    gpu: Annotated[
        bool | None,
        typer.Option("--gpu/--no-gpu", help="Insist on a GPU, or do without. By default, attach any that is there."),
    ] = None,
    env: Annotated[list[str] | None, typer.Option("--env", "-e", help="As in `docker run`.")] = None,
    publish: Annotated[list[str] | None, typer.Option("--publish", "-p", help="As in `docker run`.")] = None,
    volume: Annotated[list[str] | None, typer.Option("--volume", "-v", help="As in `docker run`.")] = None,
    as_json: Json = False,
) -> None:
    """Start an image with the GPU, enough shared memory, this folder and your uid."""
    select, inner = _split(words or [], context.meta["after --"])
    try:
        engine: Engine | None = Engine.connect()
    except (MachineError, ImportError):
        if not print_only:
            raise
        engine = None
    image, uses_gpu, layout = find_image(context.obj, select, engine, must_exist=not print_only)
    if layout.mount != WORKSPACE:
        say(f"This folder is at {layout.mount}, since the image has files of its own in {WORKSPACE}.")
    if engine and not engine.facts.on_unix_socket:
        say("The engine is remote: it mounts the folder of this name on its own machine.")
    given = {"-e": env, "-p": publish, "-v": volume}
    wants_gpu = uses_gpu if gpu is None else gpu
    launch = plan(
        image,
        inner,
        engine=engine.facts if engine else None,
        gpu=_attachment(engine, insist=bool(gpu), print_only=print_only) if wants_gpu else None,
        folder=Path.cwd(),
        terminal=os.isatty(0) and os.isatty(1) and not as_json,
        options=[word for flag, values in given.items() for value in values or () for word in (flag, value)],
        layout=layout,
    )
    result = {"image": image, "command": launch.command, "env": launch.env}
    if not print_only:
        status = _start(launch, keep_stdout=as_json)
        output.show_json(result | {"status": status})
        raise typer.Exit(status)
    output.report(as_json, result, [launch.line])


def _split(words: list[str], inner: list[str]) -> tuple[str | None, list[str]]:
    """SELECT and COMMAND, from all the words and those that followed `--`."""
    selects = words[: len(words) - len(inner)]
    if len(selects) > 1:
        raise InputError(
            "`run` takes one SELECT.", f"Put `--` before the command: run {selects[0]} -- {selects[1]} ..."
        )
    if selects == [""]:
        raise InputError("SELECT is empty.", "Name an image, or leave it out.")
    return selects[0] if selects else None, inner


def _attachment(engine: Engine | None, *, insist: bool, print_only: bool) -> str | None:
    method = attach_method(engine) if engine else "gpus"
    if method or (insist and print_only):
        return method or "gpus"
    if insist:
        raise MachineError("This engine cannot attach a GPU.", "`doctor` shows what is missing.")
    say("warning: this engine cannot attach a GPU, so `--gpus all` is left out. `doctor` shows what is missing.")
    return None


def _start(launch: Launch, *, keep_stdout: bool) -> int:
    """Becomes the docker program, which then owns the terminal, the signals and the exit status.

    It returns only with `keep_stdout`, where the container writes to stderr instead.
    """
    program = shutil.which(launch.command[0])
    if not program:
        raise MachineError("`run` needs the docker program, and it is not on PATH.", "Install Docker's command line.")
    environment = os.environ | launch.env
    if not keep_stdout:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and docker would inherit that.
        os.execve(program, launch.command, environment)
    with subprocess.Popen(launch.command, env=environment, stdout=sys.stderr) as docker:
        try:
            status = docker.wait()
        finally:
            docker.terminate()
    return status if status >= 0 else 128 - status
