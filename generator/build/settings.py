"""The build arguments that give a build this host's way to the packages. None holds a login."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

from generator.build.relay import Relays
from generator.core.errors import MachineError
from generator.distribution.connection import is_loopback
from generator.engine import Engine
from generator.lock import mirrors
from generator.lock.project import Target

_PROXIES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
#: Linux takes no environment variable over 128 KiB.
_LARGEST = 120_000


class Settings(NamedTuple):
    arguments: dict[str, str]
    #: The build must share the host's network.
    host_network: bool


@contextmanager
def host_settings(engine: Engine, target: Target) -> Iterator[Settings]:
    """Uses only the arguments that Docker predefines, which it keeps out of the history and the cache key.

    FTP_PROXY holds lines of text for files/image-layer: the address of each mirror and index, then the certificates
    that this host trusts. Whatever needs a login is fetched by this process, and the build gets a relay's address.
    """
    with Relays(engine, target) as relays:
        places = mirrors.addresses() | {index.url: index.url for index in target.spec.indexes}
        places = {name: relays.to_packages(url) for name, url in places.items()}
        proxies = {name: relays.to_proxy(os.environ[name]) for name in _PROXIES if os.environ.get(name)}
        text = "".join(f"{name} {url}\n" for name, url in places.items()) + mirrors.private_certificates()
        if len(text) > _LARGEST:
            raise MachineError(
                "This host trusts too many private certificates to pass them to a build.",
                "Point SSL_CERT_FILE at a file with the public authorities and your proxy's.",
            )
        exempt = {name: os.environ[name] for name in ("no_proxy", "NO_PROXY") if os.environ.get(name)}
        if proxies and relays.servers:
            exempt["no_proxy"] = exempt["NO_PROXY"] = ",".join([*exempt.values(), relays.host])
        on_loopback = any(is_loopback(urlsplit(url).hostname or "") for url in (*places.values(), *proxies.values()))
        arguments = {"FTP_PROXY": f"gpu-images\n{text}", **proxies, **exempt}
        yield Settings(arguments, on_loopback or not engine.facts.has_bridge)
