"""Matrices in which one value tries to be more than a value."""

import re

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from generator.core.errors import InputError
from generator.core.progress import printable

#: Each place for text in an entry, as YAML with a hole, and a value that is valid there.
HOLES = {
    "version": ("version: %s", "2.7.0+cu118"),
    "cuda": ("cuda: %s", "12.8"),
    "cudnn": ("cudnn: %s", "9"),
    "python": ("python: %s", "3.12"),
    "arch": ("arch: %s", "arm64"),
    "name": ("name: %s", "lab"),
    "gpus": ("gpus: %s", "RTX 3090"),
    "cpu": ("cpu: %s", "haswell"),
    "base": ("base: %s", "ubuntu:24.04"),
    "apt": ("apt: %s", "git=1:2.39"),
    "package": ("packages: %s", "numpy===2"),
    "marker": ("packages: %s", "numpy; os_name == 'posix'"),
    "index name": ("indexes: {name: %s, url: 'http://h', packages: a}", "corp"),
    "index url": ("indexes: {name: a, url: %s, packages: a}", "https://index.example/py"),
    "index package": ("indexes: {name: a, url: 'http://h', packages: %s}", "ours"),
    "copy source": ("copy: {from: %s, to: /a}", "data"),
    "copy target": ("copy: {from: data, to: %s}", "/opt/data"),
    "env name": ("env: {%s: a}", "NAME"),
    "env value": ("env: {NAME: %s}", "value"),
}
TRICKS = [
    *"\n\r\t\0\x0b\x0c\x1b\x7f\x85\x9b\u2028\u202e \\\"'`$;|&<>#*?[](){}@:=,/.-~!é",
    *("\nRUN id", "\\\n", " && id", "$(id)", "`id`", "${HOME}", "${{ github.token }}", "{{ 7*7 }}", "<<EOF", " AS x"),
    *("--pre", " --index-url=http://h", "-o", "--from=x", "../", "/..", "\x1b[2J", "\x1b]0;x\x07", '", "/etc'),
]

reusing_fixtures = settings(suppress_health_check=list(HealthCheck), max_examples=60)


def accepted(load, content):
    """The specs, or none if the file is refused."""
    try:
        return load(content)
    except InputError as error:
        assert printable(error.message) == error.message
        assert re.search(r"^(  )?(images\.yaml|r\.txt):\d+: ", error.message, re.MULTILINE)
        return ()


@st.composite
def spoiled(draw, text):
    """`text` with up to three tricks or arbitrary characters put in."""
    for trick in draw(st.lists(st.sampled_from(TRICKS) | st.characters(codec="utf-8"), max_size=3)):
        at = draw(st.sampled_from([0, len(text)]) | st.integers(0, len(text)))
        text = text[:at] + trick + text[at:]
    return text


def matrix_with(hole, value):
    """Escaped, so that the value reaches its key's own check and is not stopped by the YAML parser."""
    escaped = "".join(f"\\U{ord(character):08x}" for character in value)
    keys = HOLES[hole][0] % f'"{escaped}"'
    return f"images: [{{framework: pytorch, {keys}}}]\n"
