"""`docker run IMAGE CMD` should run CMD, and do nothing else."""

from collections.abc import Iterator

from generator.audit.rules.subject import Subject
from generator.core.findings import Finding
from generator.core.text import some

_CODE = "entrypoint-hijack"
_EXEC = 'Use the JSON form of ENTRYPOINT, and end its script with `exec "$@"`.'
_ON_REQUEST = "Start it only on request, as a command of its own."


def judge(subject: Subject) -> Iterator[Finding]:
    startup = subject.startup
    if startup.absent:
        yield Finding(_CODE, "error", f"The entrypoint {startup.absent} is not in the image.", "Correct ENTRYPOINT.")
    if startup.daemons:
        message = f"The entrypoint starts a daemon in every container: {some(startup.daemons)}."
        yield Finding(_CODE, "error", message, _ON_REQUEST)
    if startup.command == "ignored":
        yield Finding(_CODE, "error", "The entrypoint ignores the command that it is given.", _EXEC)
    elif startup.command == "arguments":
        message = f"The entrypoint is a program, {startup.application}: a command becomes its arguments and is not run."
        yield Finding(_CODE, "warning", message, "Move it to CMD, or run with --entrypoint.")
    elif startup.command == "child":
        yield Finding(_CODE, "warning", "The entrypoint runs the command under a shell, which swallows SIGTERM.", _EXEC)
    if startup.prints:
        message = "The entrypoint writes to stdout before the command does, which spoils piped output."
        yield Finding(_CODE, "warning", message, "Print to stderr, or not at all.")
    if startup.library_path:
        message = "The entrypoint sets LD_LIBRARY_PATH, and Slurm, Apptainer and `docker exec` may pass it by."
        yield Finding(_CODE, "warning", message, "Set it with ENV.")
    if startup.default_daemon:
        yield Finding(_CODE, "warning", f"With no command, the image starts {startup.default_daemon}.", _ON_REQUEST)
