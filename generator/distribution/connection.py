"""How a server is reached: TLS with Docker's certificates, plain HTTP only where Docker allows it, and retries."""

import ipaddress
import os
import re
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import TypeVar

import certifi
import httpx

from generator.core.errors import FactoryError, MachineError
from generator.core.files import config_home
from generator.core.release import __version__
from generator.core.retrying import TransientError, with_retries
from generator.engine import Engine, credentials
from generator.oci.reference import DOCKER_HUB

T = TypeVar("T")

_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_LONGEST_WAIT = 300
_TIMEOUT = httpx.Timeout(30, connect=15)
_FIRST_TIMEOUT = 10
#: How OpenSSL words an answer in plain HTTP.
_NOT_TLS = re.compile("WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE|record layer failure")


def raise_if_transient(response: httpx.Response) -> None:
    if response.status_code not in _TRANSIENT_STATUSES:
        return
    reason = f"HTTP {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
    retry_after, wait = response.headers.get("Retry-After", "").strip(), 0.0
    with suppress(ValueError, OverflowError):
        if retry_after.isdigit():
            wait = int(retry_after[:12])
        else:
            wait = parsedate_to_datetime(retry_after).timestamp() - time.time()
    if wait > _LONGEST_WAIT:
        message = f"{response.url.host} answers {reason}, and asks for a wait of {wait:.0f} s."
        raise MachineError(message, "Run this again after that.")
    raise TransientError(reason, wait=wait)


def retried(job: str, attempt: Callable[[], T], attempts: int = 8) -> T:
    """Makes a request until it gets through. `job` completes "Could not ..."."""

    def once() -> T:
        try:
            return attempt()
        except (httpx.TransportError, httpx.DecodingError) as error:
            raise TransientError(str(error) or type(error).__name__) from error

    try:
        return with_retries(once, f"Could not {job}", attempts, first_wait=0.2)
    except TransientError as fault:
        raise MachineError(
            f"Could not {job}: {fault} ({attempts} attempts).",
            "Check the address and that the server is up, then run this again; finished work is kept.",
        ) from fault


def is_loopback(hostname: str) -> bool:
    try:
        return ipaddress.ip_address(hostname).is_loopback
    except ValueError:
        return hostname == "localhost"


def certificate_files(host: str, pattern: str) -> list[Path]:
    """Lists the matching files in the certs.d folders of Docker Engine, rootless Docker and Docker Desktop."""
    desktop = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    found: list[Path] = []
    for root in (Path("/etc/docker"), config_home() / "docker", desktop):
        with suppress(PermissionError):
            found += sorted((root / "certs.d" / host).glob(pattern))
    return found


def http_client(url: httpx.URL, *, verify: bool = True) -> httpx.Client:
    return httpx.Client(
        verify=_trust(url.netloc.decode()) if verify else False,
        trust_env=not is_loopback(url.host),  # A proxy cannot reach our loopback.
        timeout=_TIMEOUT,
        headers={"User-Agent": f"gpu-images/{__version__}"},
    )


def _trust(host: str) -> ssl.SSLContext:
    context = ssl.create_default_context()  # The system's store, or SSL_CERT_FILE and SSL_CERT_DIR.
    path = Path(certifi.where())
    try:
        if not context.get_ca_certs():
            context.load_verify_locations(path)
        for path in certificate_files(host, "*.crt"):
            context.load_verify_locations(path)
        for path in certificate_files(host, "*.cert"):
            context.load_cert_chain(path, path.with_suffix(".key"))
    except OSError as error:
        raise MachineError(f"The certificate {path} cannot be used: {error}") from error
    return context


class Connection:
    """Verified TLS, unless `_negotiate` finds that less is allowed and all there is."""

    def __init__(self, host: str) -> None:
        self.host = "registry-1.docker.io" if host == DOCKER_HUB else host
        self.url = httpx.URL(f"https://{self.host}")
        self.verified = True
        self.http = http_client(self.url)
        # Where nothing has answered yet, a wrong address is likelier than a fault.
        retried(f"reach the registry {host}", self._negotiate, attempts=4)

    def _negotiate(self) -> None:
        """Finds out what the registry speaks. A fault that may pass is raised as it came."""
        # Every engine lists loopback as insecure, but whoever gave it a certificate wants that checked.
        loopback = is_loopback(self.url.host)
        if loopback and self._try_plain_http():
            return
        try:
            self.http.head(self.url.join("/v2/"), timeout=_FIRST_TIMEOUT)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            insecure = False
            with suppress(FactoryError):  # There may be no engine.
                insecure = not loopback and credentials.is_insecure(Engine.connect(), self.host, self.url.host)
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                if not insecure:
                    raise MachineError(
                        f"The certificate of {self.host} is not trusted: {error}",
                        f"Put its CA in /etc/docker/certs.d/{self.host}/ca.crt, or name it in SSL_CERT_FILE.",
                    ) from error
                self.http.close()
                self.http, self.verified = http_client(self.url, verify=False), False
            elif not (loopback or insecure) and _NOT_TLS.search(str(error)):
                raise MachineError(
                    f"{self.host} does not speak TLS: {error}",
                    "Plain HTTP is for loopback and the engine's `insecure-registries` only.",
                ) from error
            elif not (insecure and self._try_plain_http()):
                raise

    def _try_plain_http(self) -> bool:
        plain = httpx.URL(f"http://{self.host}")
        with suppress(httpx.TransportError):
            # A TLS server answers 400, or hangs up.
            if self.http.head(plain.join("/v2/"), timeout=_FIRST_TIMEOUT).status_code != httpx.codes.BAD_REQUEST:
                self.url = plain
        return self.url == plain

    def checked(self, url: httpx.URL) -> httpx.URL:
        """Returns an address that the registry named, unless it would take a TLS session into the clear."""
        if url.scheme not in ("https", self.url.scheme):
            raise MachineError(
                f"{self.host} points to {url.scheme}://{url.host}, which is not HTTPS.",
                "If it is behind a proxy, the proxy must set X-Forwarded-Proto.",
            )
        return url
