"""The values that are single words, each held to the characters that its kind can have."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated

from pydantic import WithJsonSchema, WrapValidator

from generator.components import frameworks, parse_framework
from generator.core.errors import InputError
from generator.core.platform import ARCH_ALIASES, ARCHES, NO_CUDA, NO_CUDA_WORDS, parse_arch
from generator.core.text import quoted
from generator.hardware.cpus import parse_cpu
from generator.hardware.gpus import parse_gpu
from generator.matrix.values import read_with
from generator.oci.reference import Reference

_NAME = re.compile(r"[a-z0-9](?:[a-z0-9._-]{0,46}[a-z0-9])?")
# A final hyphen would tell apt to remove the package.
_APT = re.compile(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+](?::[a-z0-9]+)?(?:=[0-9](?:[A-Za-z0-9.+:~-]*[A-Za-z0-9+~])?)?")
_HARDWARE = re.compile(r"[A-Za-z0-9][A-Za-z0-9 ()@.,+/_-]{0,99}")
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = "(?:0|[1-9][0-9]{0,7})"
#: The form of each version, and examples of it.
_VERSIONS = {
    "version": (
        rf"{_NUMBER}(?:\.{_NUMBER}){{0,3}}(?:(?:a|b|rc){_NUMBER})?(?:\.post{_NUMBER})?(?:\.dev{_NUMBER})?"
        r"(?:\+[a-z0-9]{1,16}(?:\.[a-z0-9]{1,16}){0,3})?",
        "2, 2.7, 2.7.0 or 2.7.0+cu118",
    ),
    "cuda": (rf"[1-9][0-9]?(?:\.{_NUMBER}){{0,2}}", "12, 12.8 or none"),
    "cudnn": (rf"[1-9][0-9]?(?:\.{_NUMBER}){{0,3}}", "9, 9.10 or 9.10.2"),
    "python": (rf"[1-9](?:\.{_NUMBER}){{0,2}}", "3.12 or 3.12.4"),
}


def _version(key: str, text: str) -> str:
    """A prefix or an exact version, as typed."""
    value = text.lower()
    if key == "cuda" and value in NO_CUDA_WORDS:
        return NO_CUDA
    if not re.fullmatch(_VERSIONS[key][0], value):
        raise InputError(f"{quoted(text)} is not a value for `{key}`.", _version_hint(key, value))
    return value


def _version_hint(key: str, value: str) -> str:
    form, examples = _VERSIONS[key]
    if value in ("latest", "newest", "auto", "any", "*"):
        return "Leave it out to get the newest that fits."
    if key == "cuda" and value in ("false", "no", "off", "0"):
        return f"Did you mean {NO_CUDA}?"
    value = re.sub(r"^(\d+),(\d+)$", r"\1.\2", value)
    if "," in value:
        return "Several values need brackets: [a, b]."
    digits = re.search(r"[0-9]+(?:\.[0-9]+)*", value)
    meant = digits[0] if digits else ""
    if re.fullmatch("[0-9]{3}", meant) and (point := {"cuda": 2, "python": 1}.get(key)):
        meant = f"{meant[:point]}.{meant[point:]}"
    if re.fullmatch(form, meant):
        return f"Did you mean {meant}? Write a prefix or an exact version."
    return f"Write a prefix or an exact version, such as {examples}."


def _name(kind: str, text: str) -> str:
    name = text.lower()
    if text.isascii() and _NAME.fullmatch(name) and ".." not in name:
        return name
    meant = re.sub("[^a-z0-9]+", "-", name)[:48].strip("-")
    hint = f"Did you mean {meant}?" if meant else ""
    raise InputError(f"{quoted(text)} cannot name {kind}: use up to 48 letters, digits and inner . _ -", hint)


def _switch(text: str) -> bool:
    if text.lower() not in _SWITCHES:
        raise InputError(f"Expected true or false, not {quoted(text)}.")
    return _SWITCHES[text.lower()]


def _apt(text: str) -> str:
    name, equals, version = text.partition("=")
    package = name.lower() + equals + version
    if len(package) > 255 or not _APT.fullmatch(package):
        raise InputError(f"{quoted(text)} is not a package for `apt`. Write a list of NAME or NAME=VERSION.")
    return package


def _base(text: str) -> str:
    with suppress(InputError):
        return str(Reference.parse(text, any_case=True))
    raise InputError(f"{quoted(text)} is not an image for `base`. Write one such as ubuntu:24.04.")


def _repository(text: str) -> str:
    """One with no host loads, since only publishing needs it. The loader warns."""
    name = text.lower().rstrip("/")
    with suppress(InputError):
        if not (reference := Reference.parse(name)).target:
            return str(reference)
    remedy = "Write HOST/PATH with no scheme, login or tag: localhost:5000/gpu."
    raise InputError(f"{quoted(text)} is not a `repository`.", remedy)


def _hardware(parse: Callable[[str], object], text: str) -> str:
    """The name as typed, once `parse` knows it."""
    text = " ".join(text.split())
    if not _HARDWARE.fullmatch(text):
        raise InputError(f"{quoted(text)} is not a GPU's or CPU's name: use letters, digits and ( ) @ . , + / _ -")
    parse(text)
    return text


def _one_of(names: list[str], others: list[str]) -> WithJsonSchema:
    """For editors: `names` are offered, and they and `others` pass in any letter case."""
    words = (re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", word) for word in names + others)
    return WithJsonSchema({"anyOf": [{"enum": names}, {"type": "string", "pattern": f"^({'|'.join(words)})$"}]})


#: In a list of versions, `null` leaves one choice to `lock`.
_OR_NULL = WrapValidator(lambda node, validate: None if node.is_null else validate(node))
_FRAMEWORK_ALIASES = [alias for each in frameworks().values() for alias in each.aliases]
_ARCH_SPELLINGS = [f"(linux/)?{name}" for name in (*ARCHES, *ARCH_ALIASES)]

Framework = Annotated[
    str, read_with(lambda text: parse_framework(text).name), _one_of(list(frameworks()), _FRAMEWORK_ALIASES)
]
Arch = Annotated[str, read_with(parse_arch), _one_of(list(ARCHES), _ARCH_SPELLINGS)]
Version = Annotated[str | None, read_with(partial(_version, "version")), _OR_NULL]
Cuda = Annotated[str | None, read_with(partial(_version, "cuda")), _OR_NULL]
Cudnn = Annotated[str | None, read_with(partial(_version, "cudnn")), _OR_NULL]
Python = Annotated[str | None, read_with(partial(_version, "python")), _OR_NULL]
Name = Annotated[str, read_with(partial(_name, "an image"))]
IndexName = Annotated[str, read_with(partial(_name, "an index"))]
Switch = Annotated[bool, read_with(_switch), WithJsonSchema({"enum": [True, False, None, *_SWITCHES]})]
Apt = Annotated[str, read_with(_apt)]
Base = Annotated[str, read_with(_base)]
RepositoryName = Annotated[str, read_with(_repository)]
GpuName = Annotated[str, read_with(partial(_hardware, parse_gpu))]
CpuName = Annotated[str, read_with(partial(_hardware, parse_cpu))]
