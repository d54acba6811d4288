"""The templates beside this file, and the filters that keep users' text text in a Dockerfile or a shell."""

import json
import re
import shlex
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import jinja2


def _assignments(pairs: Iterable[tuple[str, str]]) -> str:
    """For ENV and LABEL. Inside double quotes a Dockerfile gives meaning to three characters."""
    return " \\\n    ".join(name + '="' + re.sub(r'([\\"$])', r"\\\1", value) + '"' for name, value in pairs)


def _copy_word(path: str) -> str:
    """For COPY, which expands quotes and variables even in its JSON form."""
    return json.dumps(re.sub(r"""([\\"'$])""", r"\\\1", path), ensure_ascii=False)


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "kind": lambda step: type(step).__name__,
        "shell": shlex.quote,
        "shell_words": shlex.join,
        "assignments": _assignments,
        "copy_source": lambda path: _copy_word(re.sub(r"[*?[]", r"[\g<0>]", path)),
        "copy_target": _copy_word,
    }
    return environment.get_template(name)
