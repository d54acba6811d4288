"""Requirements files, as pip takes them."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from generator.core.errors import InputError
from generator.core.text import nearest, quoted
from generator.matrix import limits
from generator.matrix.document import Node, Place
from generator.matrix.projects.needs import Needs, name_of, normalised
from generator.matrix.text import read_text

_COMMENT = re.compile(r"(?:^|\s)#.*")
_OPTION = re.compile(r"""(?:^| )(--[\w-]+|-[A-Za-z])[= ]?("[^"]*"|'[^']*'|(?:(?! -).)*)""")
_SHORT = {"-r": "--requirement", "-c": "--constraint", "-e": "--editable", "-i": "--index-url", "-f": "--find-links"}
_SWITCHES = ("--pre", "--prefer-binary", "--require-hashes", "--no-index")
_IGNORED = ("--trusted-host", "--use-feature", "--no-index")
_KNOWN = (*_SHORT.values(), "--extra-index-url", "--no-binary", "--only-binary", *_SWITCHES, *_IGNORED)
_PATH = re.compile(
    r"(?:file:)?(\.[^\[;]*?|[\w-][^\[;@:<>=]*?(?:/[^\[;@:<>=]*?|\.whl|\.zip|\.tar\.gz))(\[.*\])? *(;.*)?"
)


def read_file(needs: Needs, name: str, key: str = "packages", including: tuple[str, ...] = ()) -> None:
    """Reads a file whose requirements join the list `key`. `including` are the files that led to it."""
    if name in including:
        raise InputError(f"{quoted(name)} includes itself.")
    if len(including) >= limits.NESTING:
        raise InputError(f"Requirements files are nested deeper than the limit of {limits.NESTING} levels.")
    if (name, key) not in needs.seen:
        needs.seen.add((name, key))
        for line in _lines(needs.context.folder / name):
            read_line(needs, line, key, (*including, name))
            needs.refuse_too_many(line.place)


def _lines(path: Path) -> Iterator[Node]:
    """Yields the lines joined after a backslash, without comments."""
    parts: list[str] = []
    for number, line in enumerate([*read_text(path).split("\n"), ""], 1):
        line = _COMMENT.sub("", line).rstrip()
        parts.append(line.removesuffix("\\"))
        if line.endswith("\\"):
            continue
        if content := " ".join("".join(parts).split()):
            yield Node(Place(str(path), number - len(parts) + 1), content)
        parts = []


def read_line(needs: Needs, line: Node, key: str, files: tuple[str, ...]) -> None:
    """Reads a requirement with its hashes, or options. The line is from the last of `files`."""
    with needs.at(line.place):
        # Each hash is checked by itself: a package can have so many that the line is longer than a value may be.
        hashes = re.findall(r" --hash[= ](\w+):([0-9a-fA-F]+)\b", line.text or "")
        text = line.text and re.sub(r" --hash[= ]\w+:[0-9a-fA-F]+\b", "", line.text)
        text = Node(line.place, text).word("a requirement")
        requirement = re.split(r"(?:^| )-(?=[-A-Za-z])", text, maxsplit=1)[0]
        if requirement:
            package = needs.add(_direct(needs, requirement, files[-1]), line.place, key)
            if sha256 := tuple(digest.lower() for kind, digest in hashes if kind == "sha256"):
                needs.hashes[package, str(line.place)] = sha256
            elif hashes:
                needs.note(line.place, "Only SHA-256 hashes are checked, and this line has none.")
        for option, value in _OPTION.findall(text[len(requirement) :]):
            _apply(needs, _SHORT.get(option, option), value.strip().strip("\"'"), line.place, key, files)


def _apply(needs: Needs, option: str, value: str, place: Place, key: str, files: tuple[str, ...]) -> None:
    if option not in _KNOWN:
        raise InputError(f"The option {quoted(option)} cannot be locked here.", nearest(option, _KNOWN))
    if bool(value) == (option in _SWITCHES):
        raise InputError(f"{option} {'takes no' if value else 'needs a'} value.")
    if option in ("--requirement", "--constraint"):
        if "://" in value:
            raise InputError(f"The file after {option} is a URL. Save it beside the matrix file.")
        read_file(needs, needs.beside(files[-1], value), key if option == "--requirement" else "constraints", files)
    elif option == "--editable":
        needs.add(_direct(needs, value if re.search(r"^\.|[/:]", value) else f"./{value}", files[-1]), place, key)
    elif option == "--index-url":
        needs.routes[needs.add_index(value, place), "*"] = None
    elif option == "--find-links" and "://" not in value:
        needs.wheelhouses.append(_from_root(needs, value.removeprefix("file:"), files[-1]))
    elif option in ("--extra-index-url", "--find-links"):
        needs.add_index(value, place, flat=option == "--find-links")
    elif option in ("--no-binary", "--only-binary"):
        names = [name.strip() for name in value.split(",")]
        if not all(re.fullmatch(r":all:|:none:|[A-Za-z0-9][\w.-]*", name) for name in names):
            raise InputError(f"{option} takes names with commas between them, :all: or :none:.")
        if option == "--no-binary" and ":all:" in names:
            needs.note(place, "--no-binary :all: is not followed. Name the packages to build from source.")
        for name in set(names) - ({":all:", ":none:"} if option == "--no-binary" else {":none:"}):
            needs.options[f"{option}={normalised(name)}"] = None
    elif option == "--pre":
        needs.options["--prerelease=allow"] = None
    elif option in _IGNORED:
        needs.note(place, f"{option} has no effect on a lock.")


def _direct(needs: Needs, text: str, file: str) -> str:
    """Rewrites a path in a requirement so that it starts at the matrix file."""
    named = re.match(r"[\w.-]+(\[[^\]]*\])? *@ *(?:file:)?(\.[^\s;]*) *(;.*)?$", text)
    local = f"{unquote(named[2])}{named[1] or ''}{named[3] or ''}" if named else text
    if "#" not in text and (path := _PATH.fullmatch(local)):
        return f"{_from_root(needs, path[1], file)}{path[2] or ''}{path[3] or ''}"
    return text


def _from_root(needs: Needs, path: str, file: str) -> str:
    """pip reads a path from where it is run. That is taken to be the nearest folder above `file` in which it fits."""
    while posixpath.dirname(file):
        with suppress(InputError):
            found = needs.context.folder / needs.beside(file, path)
            if found.is_file() or any(any(found.glob(x)) for x in ("pyproject.toml", "setup.py", "*.whl")):
                break
        file = posixpath.dirname(file)
    return needs.local(file, path)


def take_from_wheelhouses(needs: Needs, place: Place) -> None:
    """Replaces each requirement that a local `--find-links` folder meets with the newest such wheel."""
    from packaging.requirements import Requirement
    from packaging.utils import InvalidWheelFilename, parse_wheel_filename

    wheels = []
    for folder in needs.wheelhouses:
        for path in sorted((needs.context.folder / folder).glob("*.whl")):
            with suppress(InvalidWheelFilename):
                name, version, _, tags = parse_wheel_filename(path.name)
                if any(tag.platform == "any" or "linux" in tag.platform for tag in tags):
                    wheels.append((name, version, f"{folder}/{path.name}"))
    for package in [x for x in needs.lists["packages"] if name_of(x) in {name for name, _, _ in wheels}]:
        wanted = Requirement(package)
        fitting = [(v, path) for name, v, path in wheels if name == wanted.name and wanted.specifier.contains(v, True)]
        if fitting and not wanted.url:
            newest = [path for version, path in fitting if version == max(fitting)[0]]
            if len(newest) > 1:
                raise InputError(f"--find-links has several wheels for {package}.", f"Name one, such as {newest[0]}.")
            del needs.lists["packages"][package]
            extras = f"[{','.join(sorted(wanted.extras))}]" if wanted.extras else ""
            needs.add(newest[0] + extras + (f"; {wanted.marker}" if wanted.marker else ""), place)
