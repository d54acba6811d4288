"""Fetches on the host what needs a login, and hands it to a build over loopback. The login stays in this process."""

import base64
import re
import select
import socket
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import httpx

from generator.core.errors import MachineError
from generator.core.log import log
from generator.distribution.connection import is_loopback
from generator.engine import Engine
from generator.lock import mirrors
from generator.lock.project import Target

_PASSED_ON = ("Accept", "Range", "Content-Type", "Content-Range", "Accept-Ranges", "Last-Modified")


class Relays(ExitStack):
    """The relays of one build, one for each server. They end with it."""

    def __init__(self, engine: Engine, target: Target) -> None:
        super().__init__()
        self.target, self._facts = target, engine.facts
        self.servers: dict[str, _Relay] = {}
        desktop = "Docker Desktop" in self._facts.info.get("OperatingSystem", "")
        self.host = "host.docker.internal" if desktop else "127.0.0.1"

    def to_packages(self, url: str) -> str:
        """Where the build finds a mirror or an index: at its own address, unless that needs a login."""
        parts = urlsplit(mirrors.without_login(url))
        if not mirrors.login_for(url, self.target.spec.indexes):
            return url
        return self._relay(f"{parts.scheme}://{parts.netloc}") + parts.path

    def to_proxy(self, url: str) -> str:
        url = url if "://" in url else f"http://{url}"
        return self._relay(url, is_proxy=True) if urlsplit(url).username else url

    def _relay(self, upstream: str, *, is_proxy: bool = False) -> str:
        local = self._facts.on_unix_socket or is_loopback(urlsplit(self._facts.address).hostname or "")
        if not local or self._facts.rootless:
            raise MachineError(
                f"{urlsplit(upstream).hostname} needs a login, and a remote or rootless engine cannot reach the relay "
                "that keeps logins out of builds.",
                "Build with an engine on this machine, or through a mirror that needs no login.",
            )
        if upstream not in self.servers:
            server = self.servers[upstream] = self.enter_context(_Relay(self, upstream, is_proxy))
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            self.callback(server.shutdown)
        return self.servers[upstream].address


class _Relay(ThreadingHTTPServer):
    def __init__(self, relays: Relays, upstream: str, is_proxy: bool) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.is_proxy = upstream, is_proxy
        self.address = f"http://{relays.host}:{self.server_port}"
        self.http = relays.enter_context(mirrors.http_client())
        self.login = mirrors.login_for(upstream, relays.target.spec.indexes) if not is_proxy else None
        lock = relays.target.locked
        names = "|".join(wheel.name.replace("-", "[-_.]+") for wheel in (*lock.installers, *lock.wheels))
        self._locked = re.compile(rf".*/({names})(/|-[^/]*\.whl(\.metadata)?)?", re.IGNORECASE)
        others = (url for name, url in mirrors.addresses().items() if name != "PIP_INDEX_URL")
        self._trees = tuple(map(mirrors.without_login, others))

    def serves(self, url: httpx.URL) -> bool:
        """Only the locked wheels, their index pages, and what lies under a mirror. A proxy serves what it would."""
        return self.is_proxy or bool(self._locked.fullmatch(url.path)) or str(url).startswith(self._trees)


class _Handler(BaseHTTPRequestHandler):
    server: _Relay

    def do_GET(self) -> None:
        relay = self.server
        url = httpx.URL(self.path if relay.is_proxy else f"{relay.upstream}/{self.path.lstrip('/')}")
        if not relay.serves(url):
            self.send_error(403, "The lock does not name this")
            return
        headers = {name: self.headers[name] for name in _PASSED_ON if name in self.headers}
        headers["Accept-Encoding"] = "identity"
        try:
            with relay.http.stream(self.command, url, headers=headers, auth=relay.login) as response:
                self._answer(response)
        except (httpx.HTTPError, ConnectionError) as error:
            with suppress(ConnectionError):
                self.send_error(502, f"Bad Gateway ({type(error).__name__})")

    do_HEAD = do_GET

    def _answer(self, response: httpx.Response) -> None:
        is_page = re.search("html|json", response.headers.get("Content-Type", ""))
        self.send_response(response.status_code)
        for name in (*_PASSED_ON, *(() if is_page else ("Content-Length",))):
            if name in response.headers:
                self.send_header(name, response.headers[name])
        self.end_headers()
        if is_page and not self.server.is_proxy:  # Its links must lead here too.
            self.wfile.write(response.read().replace(self.server.upstream.encode(), self.server.address.encode()))
        else:
            self.wfile.writelines(response.iter_bytes())

    def do_CONNECT(self) -> None:
        """Opens a tunnel through the proxy, with its login."""
        proxy = urlsplit(self.server.upstream)
        if not self.server.is_proxy:
            self.send_error(405)
            return
        login = base64.b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode()).decode()
        request = f"CONNECT {self.path} HTTP/1.1\r\nHost: {self.path}\r\nProxy-Authorization: Basic {login}\r\n\r\n"
        with suppress(OSError), socket.create_connection((proxy.hostname, proxy.port or 80)) as far:
            far.sendall(request.encode())
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)

    def log_message(self, format: str, *args: object) -> None:
        log.debug("relay: " + format, *args)
