"""Takes user names and secrets out of a report that is meant to be pasted in public."""

import getpass
import os
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from generator.core.text import without_secrets

_HOMES = re.compile(r"(/home/|/Users/)[^/\s:]+")
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_PATH = re.compile(r"/\S+")
#: Accounts that are nobody's name, and are also the names of folders that matter here.
_COMMON = {"root", "user", "nvidia", "cuda", "conda", "python", "docker", "torch", "run"}


def scrubbed(value: Any) -> Any:
    """Takes the user's names and secrets out of a text, or out of every text in a JSON value."""
    if isinstance(value, dict):
        return {key: scrubbed(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [scrubbed(member) for member in value]
    if not isinstance(value, str):
        return value
    text = without_secrets(_LOGIN.sub("", value))
    home = os.path.expanduser("~").rstrip("/")
    for spelling in {home, os.path.realpath(home or "/")} - {"", "/"}:
        text = re.sub(rf"(?<![\w./-]){re.escape(spelling)}(?![\w-])", "~", text)
    text = _HOMES.sub(r"\1<user>", text)
    if names := "|".join(map(re.escape, _user_names())):
        name_in_path = re.compile(rf"(?<![A-Za-z0-9])(?:{names})(?![A-Za-z0-9])")
        text = _PATH.sub(lambda path: name_in_path.sub("<user>", path[0]), text)
    return text


def without_engine_host(message: str) -> str:
    """Hides the host and the login of a remote DOCKER_HOST."""
    address = os.environ.get("DOCKER_HOST", "")
    if address and not address.startswith("unix:"):
        message = message.replace(address, "DOCKER_HOST")
        with suppress(ValueError):
            parts = urlsplit(address)
            for private in filter(None, (parts.password, parts.username, parts.hostname)):
                message = re.sub(rf"\b{re.escape(private)}\b", "<hidden>", message)
    return message


def _user_names() -> set[str]:
    names = {os.environ.get(variable, "") for variable in ("USER", "LOGNAME", "SUDO_USER")}
    with suppress(KeyError, OSError):
        names.add(getpass.getuser())
    return names - _COMMON - {""}
