"""The keys whose values are single words or names, each held to the characters that its kind can have."""

import re
from collections.abc import Callable

from generator.core.errors import InputError
from generator.matrix.mistakes import Mistake, quoted
from generator.matrix.nodes import Node, text_of

_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_HOST = r"(?:[a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(?::[0-9]{1,5})?"
_IMAGE_NAME = rf"(?:{_HOST}/)?{_PART}(?:/{_PART})*"
_REFERENCE = re.compile(rf"((?i:{_IMAGE_NAME}))((?::\w[\w.-]{{0,127}})?(?:@sha256:[0-9a-f]{{64}})?)", re.ASCII)
_NAME = re.compile(r"[a-z0-9](?:[a-z0-9._-]{0,46}[a-z0-9])?")
# A final hyphen would tell apt to remove the package.
_APT = re.compile(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+](?::[a-z0-9]+)?(?:=[0-9](?:[A-Za-z0-9.+:~-]*[A-Za-z0-9+~])?)?")
_HARDWARE = re.compile(r"[A-Za-z0-9][A-Za-z0-9 ()@.,+/_-]{0,99}")
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def read_name(node: Node) -> str:
    text = text_of(node, "`name`")
    name = text.lower()
    if text.isascii() and _NAME.fullmatch(name) and ".." not in name:
        return name
    meant = re.sub("[^a-z0-9]+", "-", name)[:48].strip("-")
    hint = f" Did you mean {meant}?" if meant else ""
    raise Mistake(node.place, f"{quoted(text)} cannot be a `name`: use up to 48 letters, digits and inner . _ -{hint}")


def read_switch(key: str, node: Node) -> bool:
    text = text_of(node, f"`{key}`")
    if text.lower() not in _SWITCHES:
        raise Mistake(node.place, f"`{key}` is true or false, not {quoted(text)}.")
    return _SWITCHES[text.lower()]


def read_apt(node: Node) -> str:
    text = text_of(node, "`apt`")
    name, equals, version = text.partition("=")
    package = name.lower() + equals + version
    if len(package) > 255 or not _APT.fullmatch(package):
        raise Mistake(node.place, f"{quoted(text)} is not a package for `apt`. Write a list of NAME or NAME=VERSION.")
    return package


def read_base(node: Node) -> str:
    text = text_of(node, "`base`")
    parts = _REFERENCE.fullmatch(text) if len(text) <= 400 else None
    if not parts:
        raise Mistake(node.place, f"{quoted(text)} is not an image for `base`. Write one such as ubuntu:24.04.")
    return parts[1].lower() + parts[2]


def read_repository(node: Node) -> str:
    text = text_of(node, "`repository`")
    name = text.lower().rstrip("/")
    if len(name) > 255 or not re.fullmatch(_IMAGE_NAME, name):
        raise Mistake(
            node.place,
            f"{quoted(text)} is not a `repository`. Write HOST/PATH with no scheme, login or tag: localhost:5000/gpu.",
        )
    return name


def read_gpu(node: Node) -> str:
    from generator.solver import parse_gpu

    return _hardware(node, "gpus", parse_gpu)


def read_cpu(node: Node) -> str:
    from generator.solver import parse_cpu

    return _hardware(node, "cpu", parse_cpu)


def _hardware(node: Node, key: str, parse: Callable[[str], object]) -> str:
    """The name as typed, once `parse` knows it. compat is imported late: it imports this package for Spec."""
    text = " ".join(text_of(node, f"`{key}`").split())
    if not _HARDWARE.fullmatch(text):
        raise Mistake(
            node.place, f"{quoted(text)} is not a name for `{key}`: use letters, digits and ( ) @ . , + / _ -"
        )
    try:
        parse(text)
    except InputError as error:
        raise Mistake(node.place, f"{error.message} {error.remedy}".strip()) from error
    return text
