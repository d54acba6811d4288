"""Gives a build this host's way to the packages. Relays on loopback add the logins, which stay in this process."""

import base64
import os
import re
import select
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

import httpx

from generator.core.errors import MachineError
from generator.core.progress import log
from generator.distribution.connection import is_loopback
from generator.engine import Engine, credentials
from generator.lock import mirrors
from generator.lock.model import SourcePackage, Wheel
from generator.lock.project import Target

_PASSED_ON = ("Accept", "Range", "Content-Type", "Content-Range", "Accept-Ranges", "Last-Modified")
_PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
#: Linux takes no environment variable over 128 KiB.
_LARGEST = 120_000


class _Relay(BaseHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        log.debug("relay: " + format, *args)


class Settings(NamedTuple):
    arguments: dict[str, str]
    #: The build must share the host's network.
    host_network: bool


@contextmanager
def host_settings(engine: Engine, target: Target | None = None, *, own_indexes: bool = True) -> Iterator[Settings]:
    """Gives only arguments that Docker predefines, which it keeps out of the history and the cache key.

    FTP_PROXY holds lines of text for files/image-layer: the address of each mirror and index, then the certificates
    that this host trusts. Whatever needs a login is fetched by this process, and the build gets a relay's address.
    Without `own_indexes`, the build hears nothing of the entry's `indexes`.
    """
    facts, indexes = engine.facts, target.spec.indexes if target else ()
    host = "host.docker.internal" if facts.is_desktop else "127.0.0.1"
    places = mirrors.addresses() | {index.url: index.url for index in indexes if own_indexes} if target else {}
    proxies = credentials.configured_proxies(engine) | {x: os.environ[x] for x in _PROXIES if os.environ.get(x)}
    exempt = {name: proxies.pop(name) for name in ("no_proxy", "NO_PROXY") if name in proxies}

    with ExitStack() as relays:

        def start(url: str, handler: type[_Relay]) -> str:
            if facts.rootless or not (facts.on_unix_socket or is_loopback(urlsplit(facts.address).hostname or "")):
                raise MachineError(
                    f"{urlsplit(url).hostname} needs a login, and a remote or rootless engine cannot reach the relay "
                    "that keeps logins out of builds.",
                    "Build with an engine on this machine that runs as root, or through a server that needs no login.",
                )
            return f"http://{host}:{relays.enter_context(_serving(handler))}"

        for name, url in places.items():
            if target and (login := mirrors.login_for(url, indexes)):
                parts = urlsplit(mirrors.without_login(url))
                origin = f"{parts.scheme}://{parts.netloc}"
                handler = _package_relay(origin, login, _locked_paths(target, name, unquote(parts.path)))
                places[name] = start(url, handler) + parts.geturl().removeprefix(origin)
                if proxies:
                    exempt = dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join({*exempt.values(), host}))
        for name, url in proxies.items():
            proxy = urlsplit(url if "://" in url else f"http://{url}")
            if proxy.username and proxy.scheme not in ("http", "https"):
                raise MachineError(f"{name} has a login, which builds can use only with an HTTP or HTTPS proxy.")
            proxies[name] = start(proxy.geturl(), _proxy_relay(proxy)) if proxy.username else proxy.geturl()

        text = "".join(f"{name} {url}\n" for name, url in places.items()) + mirrors.private_certificates()
        if len(text) > _LARGEST:
            raise MachineError(
                "This host trusts too many private certificates to pass them to a build.",
                "Point SSL_CERT_FILE at a file with the public authorities and your proxy's.",
            )
        on_loopback = any(is_loopback(urlsplit(url).hostname or "") for url in (*places.values(), *proxies.values()))
        yield Settings(proxies | exempt | {"FTP_PROXY": f"gpu-images\n{text}"}, on_loopback or not facts.has_bridge)


def _locked_paths(target: Target, place: str, path: str) -> re.Pattern[str]:
    """Matches the paths that a build needs from the mirror or index `place`, which lies at `path` on its server."""
    lock, root = target.locked, re.escape(path.rstrip("/"))
    tools = [tool for source in lock.sources for tool in source.tools]
    packages: list[Wheel | SourcePackage] = [*lock.installers, *lock.wheels, *tools, *lock.sources]
    wheels = [(package.name.replace("-", "[-_.]+"), re.escape(package.version)) for package in packages]
    mirror_paths = {
        "CONDA_MIRROR": [f"{root}/{re.escape(package.file)}" for package in lock.conda + lock.builder + lock.nvcc],
        "DEBIAN_MIRROR": [f"{root}(-security)?/.*"],  # apt's packages are not locked.
        "CAFFE_SOURCE": [root],
    }
    endings = r"(-[^/]*\.whl|\.tar\.\w+|\.zip)(\.metadata)?"
    index_paths = [f"{root}/{name}/?|/(.*/)?{name}-{version}{endings}" for name, version in wheels]
    return re.compile("|".join(mirror_paths.get(place, index_paths)), re.IGNORECASE)


@contextmanager
def _serving(handler: type[_Relay]) -> Iterator[int]:
    """Runs a server, and gives its port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _package_relay(origin: str, login: tuple[str, str], locked_paths: re.Pattern[str]) -> type[_Relay]:
    """Makes a handler that fetches from `origin` the `locked_paths`, and nothing else."""
    # Some indexes repeat the login in their links.
    link_to_origin = re.compile(re.escape(origin).replace("://", r"://([^/@\s]*@)?").encode() + b"(?=/)")

    class Packages(_Relay):
        def do_GET(self) -> None:
            path = unquote(self.path.partition("?")[0])
            if not locked_paths.fullmatch(path) or ".." in path.split("/"):
                self.send_error(403, "The lock does not name this")
                return
            headers = {name: self.headers[name] for name in _PASSED_ON if name in self.headers}
            headers["Accept-Encoding"] = "identity"
            with suppress(ConnectionError), mirrors.http_client() as http:
                try:
                    with http.stream(self.command, origin + self.path, headers=headers, auth=login) as response:
                        self.answer(response)
                except httpx.HTTPError as error:
                    self.send_error(502, f"Bad Gateway ({type(error).__name__})")

        do_HEAD = do_GET

        def answer(self, response: httpx.Response) -> None:
            is_page = re.search("html|json", response.headers.get("Content-Type", ""))
            keeps_length = not is_page and "Content-Encoding" not in response.headers
            self.send_response(response.status_code)
            for name in (*_PASSED_ON, "Content-Length") if keeps_length else _PASSED_ON:
                if name in response.headers:
                    self.send_header(name, response.headers[name])
            self.end_headers()
            # Without their origin, a page's links lead here too.
            self.wfile.writelines([link_to_origin.sub(b"", response.read())] if is_page else response.iter_bytes())

    return Packages


def _proxy_relay(proxy: SplitResult) -> type[_Relay]:
    """Makes a handler that passes each request or tunnel on to `proxy`, with the login in its URL."""
    login = base64.b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode()).decode()
    secure = proxy.scheme == "https"

    class Proxy(_Relay):
        def do_GET(self) -> None:
            self.headers["Proxy-Authorization"] = f"Basic {login}"
            if self.command != "CONNECT":  # A second request on this connection would have no login.
                del self.headers["Connection"], self.headers["Proxy-Connection"]
                self.headers["Connection"] = "close"
            lines = [self.requestline, *(f"{name}: {value}" for name, value in self.headers.items())]
            with suppress(OSError), self.connect() as far:
                far.sendall("\r\n".join([*lines, "\r\n"]).encode("latin-1"))
                other_end = {far: self.connection, self.connection: far}
                while True:
                    (ready, *_), _, _ = select.select(list(other_end), [], [])
                    if not (data := ready.recv(1 << 16)):
                        break
                    other_end[ready].sendall(data)

        do_HEAD = do_CONNECT = do_GET

        def connect(self) -> socket.socket:
            far = socket.create_connection((proxy.hostname, proxy.port or (443 if secure else 80)))
            if not secure:
                return far
            trust = ssl.create_default_context(cadata=mirrors.trusted_certificates())
            return trust.wrap_socket(far, server_hostname=proxy.hostname)

    return Proxy
