"""Takes user names and secrets out of a report that is meant to be pasted in public."""

import getpass
import os
import re
from contextlib import suppress

from generator.core.text import without_secrets

_HOMES = re.compile(r"(/home/|/Users/)[^/\s:]+")
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_PATH = re.compile(r"/\S+")
#: Accounts that are nobody's name, and are also the names of folders that matter here.
_COMMON = {"root", "user", "nvidia", "cuda", "conda", "python", "docker", "torch", "run"}


def scrub(text: str) -> str:
    text = without_secrets(_LOGIN.sub("", text))
    home = os.path.expanduser("~").rstrip("/")
    for spelling in {home, os.path.realpath(home or "/")} - {"", "/"}:
        text = re.sub(rf"(?<![\w./-]){re.escape(spelling)}(?![\w-])", "~", text)
    text = _HOMES.sub(r"\1<user>", text)
    if names := "|".join(map(re.escape, _user_names())):
        name_in_path = re.compile(rf"(?<![A-Za-z0-9])(?:{names})(?![A-Za-z0-9])")
        text = _PATH.sub(lambda path: name_in_path.sub("<user>", path[0]), text)
    return text


def _user_names() -> set[str]:
    names = {os.environ.get(variable, "") for variable in ("USER", "LOGNAME", "SUDO_USER")}
    with suppress(KeyError, OSError):
        names.add(getpass.getuser())
    return names - _COMMON - {""}
