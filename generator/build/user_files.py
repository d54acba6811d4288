"""The entry's `copy` and `ca_certificates`: which of the user's files go into an image."""

import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# A port of Docker's own matcher. The docker SDK's differs from it: it ignores letter case, for one.
from e2b_dockerfile_utils import PatternMatcher

from generator.core.errors import InputError
from generator.lock.mirrors import CERTIFICATE
from generator.matrix.spec import Spec
from generator.matrix.text import read_text

#: Left out of a copied folder, at any depth.
NEVER_COPIED = (".git", ".venv", "__pycache__")
GENERATED = "dockerfiles"


class Source(NamedTuple):
    """An item of `copy`."""

    #: From the matrix file's folder, with links followed.
    path: str
    is_folder: bool
    target: str


class UserFiles:
    """The matrix file's folder, as its `.dockerignore` lets Docker see it."""

    def __init__(self, home: Path) -> None:
        self.home = home.resolve()
        self.ignore_file = home / ".dockerignore"
        lines = read_text(self.ignore_file).split("\n") if self.ignore_file.exists() else []
        try:
            self._rules = PatternMatcher(lines)
        except ValueError as error:
            raise InputError(f"{self.ignore_file}: {error}.", "Correct that line.") from error

    def is_ignored(self, name: str) -> bool:
        return name != "." and self._rules.matches(name)

    def sources(self, spec: Spec) -> list[Source]:
        """Resolves the items of `copy`, and refuses one of which `.dockerignore` leaves nothing."""
        sources = []
        for copy in spec.copy:
            real = (self.home / copy.source).resolve()
            if not real.is_relative_to(self.home):
                raise InputError(f"{spec.origin}: {copy.source} in `copy` is a link that leads out of {self.home}.")
            path = real.relative_to(self.home).as_posix()
            ignored_link = path != copy.source and self.is_ignored(copy.source)
            if ignored_link or not any(self._walk(path)):
                raise InputError(
                    f"{spec.origin}: `copy` names {copy.source}, which {self.ignore_file} excludes.",
                    f"Take it out of `copy`, or end that file with the line !{copy.source if ignored_link else path}",
                )
            sources.append(Source(path, real.is_dir(), copy.target))
        return sources

    def copied(self, spec: Spec) -> dict[str, Path]:
        """Lists what `copy` and the local packages take, by its path from the matrix file's folder."""
        for path in (path for path in spec.local_sources if not any(self._walk(path))):
            text = f"{spec.origin}: `packages` names {path}, which {self.ignore_file} excludes."
            raise InputError(text, f"End that file with the line !{path}")
        paths = [*(source.path for source in self.sources(spec)), *spec.local_sources]
        names = (name for path in paths for name in self._walk(path))
        return {name: self.home / name for name in names if name != "."}

    def _walk(self, name: str) -> Iterator[str]:
        """Yields `name` and all below it, unless ignored. Links are not followed; sockets and pipes are left out."""
        path, ignored = self.home / name, self.is_ignored(name)
        if path.is_symlink() or path.is_file():
            if not ignored:
                yield name
        elif path.is_dir() and not ignored:
            yield name
            yield from self._below(name)
        elif path.is_dir() and self._rules.may_match_under(name) and (exceptions := list(self._below(name))):
            yield name
            yield from exceptions

    def _below(self, folder: str) -> Iterator[str]:
        try:
            children = sorted((self.home / folder).iterdir())
        except OSError as error:
            raise unreadable(self.home / folder, error) from error
        for child in children:
            name = posixpath.normpath(f"{folder}/{child.name}")
            if child.name not in NEVER_COPIED and name != GENERATED:
                yield from self._walk(name)


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path} in `copy` cannot be read: {error.strerror}.", "Mend that, or list it in .dockerignore.")


def certificates(spec: Spec, home: Path) -> dict[str, bytes]:
    """Splits the entry's certificates one to a file, as update-ca-certificates wants them."""
    texts = ((home / name).read_text(errors="replace") for name in spec.ca_certificates)
    found = [pem for text in texts for pem in CERTIFICATE.findall(text)]
    return {f"certificates/{number}.crt": f"{pem}\n".encode() for number, pem in enumerate(found, 1)}
