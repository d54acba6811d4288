"""Repositories and references, read as Docker reads them."""

import re
from dataclasses import dataclass

from generator.core.errors import InputError

DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)

_HOST = re.compile(r"(?:[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?|\[[0-9a-f:]+\])(?::(\d{1,5}))?", re.ASCII)
_PART = re.compile(r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*")
_EXAMPLE = "Write it as HOST[:PORT]/NAME, such as localhost:5000/gpu or ghcr.io/OWNER/gpu-images."
_DOCKER_HUB = "docker.io"


@dataclass(frozen=True)
class Repository:
    #: With its port, if it has one.
    host: str
    name: str

    def __str__(self) -> str:
        return f"{self.host}/{self.name}"

    @property
    def api_host(self) -> str:
        return "registry-1.docker.io" if self.host == _DOCKER_HUB else self.host

    @classmethod
    def parse(cls, text: str) -> "Repository":
        """The host is required: a slip must not send images to Docker Hub."""
        if "@" in text:  # Not quoted, since it may hold a password.
            raise InputError("A repository holds no credentials and no digest.", f"{_EXAMPLE} Use `docker login`.")
        host, _, name = text.partition("/")
        host = host.lower()
        address = _HOST.fullmatch(host)
        if "://" in text:
            problem = "it starts with a URL scheme"
        elif not name or not ("." in host or ":" in host or host == "localhost"):
            problem = "it needs a registry's host and a name"
        elif not address or not 0 < int(address[1] or 443) < 65536 or ".." in host:
            problem = "its host or port is not valid"
        elif ":" in name:
            problem = "it has a tag"
        elif name != name.lower():
            problem = "its name must be in lower case"
        elif len(text) > 255 or not all(map(_PART.fullmatch, name.split("/"))):
            problem = "its name may hold letters and digits joined by . _ - and /, within 255 characters"
        else:
            return cls(host, f"library/{name}" if host == _DOCKER_HUB and "/" not in name else name)
        raise InputError(f"{text!r} is not a repository: {problem}.", _EXAMPLE)


@dataclass(frozen=True)
class Reference:
    repository: Repository
    #: A tag or a digest.
    target: str

    def __str__(self) -> str:
        return f"{self.repository}{'@' if self.by_digest else ':'}{self.target}"

    @property
    def by_digest(self) -> bool:
        return ":" in self.target

    @classmethod
    def parse(cls, text: str) -> "Reference":
        """REPOSITORY:TAG or REPOSITORY@DIGEST. Given both, the digest counts."""
        host, _, path = text.partition("/")
        path, at, digest = path.partition("@")
        name, _, tag = path.partition(":")
        repository = Repository.parse(text if "://" in text else f"{host}/{name}".removesuffix("/"))
        if not (DIGEST.fullmatch(digest) if at else TAG.fullmatch(tag)):
            raise InputError(
                f"{text!r} has no valid tag or digest.",
                "Write REPOSITORY:TAG, or REPOSITORY@sha256: and all 64 digits.",
            )
        return cls(repository, digest or tag)
