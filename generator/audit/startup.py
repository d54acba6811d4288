"""What the entrypoint does with a command, read from the config and from its scripts."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from generator.audit import shell
from generator.audit.reading.scanned import ScannedImage

_SHELLS = ("sh", "bash", "dash", "ash", "zsh", "ksh")
#: Programs that run the rest of their arguments, and how many of those are their own, options apart.
_WRAPPERS = dict.fromkeys(("tini", "tini-static", "dumb-init", "catatonit", "docker-init", "env", "exec", "eval"), 0)
_WRAPPERS |= {"nohup": 0, "sudo": 0, "setsid": 0, "command": 0, "fixuid": 0, "setpriv": 0, "gosu": 1, "su-exec": 1}
_RUNNERS = ("conda", "mamba", "micromamba", "uv", "pixi", "poetry", "runuser", "su", "xvfb-run")
_DAEMONS = re.compile(
    r"sshd|dropbear|supervisord|systemd|init|my_init|runsvdir|s6-svscan|crond?|nginx|apache2|httpd|xinetd"
)
_SERVICES = ("service", "systemctl", "rc-service")
_ARGUMENTS = re.compile(r"\$\{?[@*]|^\$\{?1\b")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_MOST_SCRIPTS = 20

Handling = Literal["ignored", "arguments", "child", "exec"]
_BEST_LAST: tuple[Handling, ...] = ("ignored", "arguments", "child", "exec")


@dataclass
class Startup:
    #: What becomes of the command: the best that any path through the scripts does.
    command: Handling = "ignored"
    #: The program that gets it as arguments.
    application: str = ""
    #: An entrypoint that is not in the image.
    absent: str | None = None
    programs: list[str] = field(default_factory=list)
    daemons: list[str] = field(default_factory=list)
    #: The daemon that CMD starts.
    default_daemon: str | None = None
    prints: bool = False
    variables: set[str] = field(default_factory=set)
    #: The folders that it puts into LD_LIBRARY_PATH.
    library_path: list[str] = field(default_factory=list)


def read_startup(image: ScannedImage) -> Startup:
    reader, default = _Reader(image), _Reader(image)
    entrypoint = image.words("Entrypoint") if any(image.words("Entrypoint")) else []
    if entrypoint and not image.which(entrypoint[0]):
        reader.found.absent = entrypoint[0]
    reader.follow([*entrypoint, "$@"], replaces=True)
    default.follow(image.words("Cmd"), replaces=True)
    reader.found.default_daemon = next(iter(default.found.daemons), None)
    return reader.found


class _Reader:
    def __init__(self, image: ScannedImage) -> None:
        self.found = Startup()
        self._image = image
        self._scripts = 0

    def follow(self, words: Sequence[str], *, replaces: bool, on_request: bool = False, quiet: bool = False) -> None:
        """One command. `replaces` says that no shell is left waiting for it."""
        words = self._unwrapped(words)
        if not words:
            return
        name, arguments = posixpath.basename(words[0]), words[1:]
        passes = _passes(arguments)
        if path := self._image.which(words[0]):
            self.found.programs.append(path)
        from_variable = words[0].startswith("$") and "/" not in words[0] and self.found.command == "child"
        if _passes(words[:1]) or words[0] == "$0" or from_variable or (name in _RUNNERS and passes):
            self._reaches("exec" if replaces else "child")
        elif daemon := _daemon(words):
            self.found.daemons += [] if on_request else [daemon]
        elif name in ("echo", "printf", "cat"):
            self.found.prints |= not (quiet or on_request)
        elif (script := self._script(name, arguments, path)) is not None:
            passes |= name in (".", "source")
            self._read(script, passes=passes, replaces=replaces or name in (".", "source"), on_request=on_request)
        elif passes and name not in ("[", "[[", "test", "sleep", "tail", "true"):
            self.found.application = name
            self._reaches("arguments")

    def _reaches(self, handling: Handling) -> None:
        self.found.command = max(self.found.command, handling, key=_BEST_LAST.index)

    def _unwrapped(self, words: Sequence[str]) -> Sequence[str]:
        start, own, wrapped = 0, 0, False
        for word in words:
            if assignment := _ASSIGNMENT.fullmatch(word):
                self._assign(*assignment.groups())
            elif posixpath.basename(word) in _WRAPPERS or word == "export":
                own, wrapped = _WRAPPERS.get(posixpath.basename(word), 0), True
            elif wrapped and word.startswith("-"):
                own += word == "-u"
            elif own:
                own -= 1
            else:
                break
            start += 1
        return words[start:]

    def _assign(self, name: str, value: str) -> None:
        self.found.variables.add(name)
        if name == "LD_LIBRARY_PATH":
            folders = re.findall(r"(?<![\w})])/[^:\"'$\s}]*", value)
            self.found.library_path[:0] = folders
        # `args=$*` and the like: the command goes on under another name.
        if _ARGUMENTS.search(value):
            self._reaches("child")

    def _script(self, name: str, arguments: Sequence[str], path: str | None) -> str | None:
        """The shell code that a command runs."""
        if name in (*_SHELLS, ".", "source"):
            operands = [word for word in arguments if not word.startswith("-") and word != "pipefail"]
            if operands and any(re.fullmatch(r"-[a-z]*c[a-z]*", word) for word in arguments):
                return operands[0]
            path = operands[0] if operands else None
            path = path and (self._image.which(f"./{path}" if "/" not in path else path) or self._image.which(path))
        return (path and self._image.tree.text(path)) or None

    def _read(self, script: str, *, passes: bool, replaces: bool, on_request: bool) -> None:
        self._scripts += 1
        if self._scripts > _MOST_SCRIPTS:
            return
        found = list(shell.commands(script))
        called = {None} | {each.words[0] for each in found if not each.on_request and not each.function}
        given_the_command = {None} | {each.words[0] for each in found if _passes(each.words[1:])}
        for command in found:
            before, execs = self.found.command, command.words[0] == "exec"
            optional = on_request or command.on_request or command.function not in called
            alone = execs or len(found) == 1
            self.follow(command.words, replaces=replaces and alone, on_request=optional, quiet=command.redirected)
            if command.background and not optional and not _passes(command.words):
                self.found.daemons += [
                    posixpath.basename(word) for word in self._unwrapped(command.words)[:1] if word != "sleep"
                ]
            if not passes or command.function not in given_the_command:
                self.found.command = before
            # What follows a conditional `exec "$@"` is the other choice.
            on_request |= execs and command.on_request and not command.function and _passes(command.words)


def _passes(words: Sequence[str]) -> bool:
    return any(_ARGUMENTS.search(word) for word in words)


def _daemon(words: Sequence[str]) -> str | None:
    name = posixpath.basename(words[0])
    if {"start", "restart"} & set(words) and (name in _SERVICES or words[0].startswith("/etc/init.d/")):
        return next((word for word in words[1:] if word not in ("start", "restart")), name)
    if re.match(r"jupyter[ -](?:lab|notebook|server)\b", " ".join([name, *words[1:2]])):
        return "jupyter"
    return name if _DAEMONS.fullmatch(name) else None
