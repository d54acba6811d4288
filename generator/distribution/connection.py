"""How a registry is reached: TLS with Docker's certificates, and plain HTTP only where Docker allows it."""

import ipaddress
import os
import re
import ssl
from contextlib import suppress
from pathlib import Path

import certifi
import httpx

from generator.core.errors import FactoryError, MachineError
from generator.core.files import config_home
from generator.core.release import __version__
from generator.engine import Engine, credentials

_TIMEOUT = httpx.Timeout(30, connect=15)
_FIRST_TIMEOUT = 10
#: How OpenSSL words an answer in plain HTTP.
_NOT_TLS = re.compile("WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE|record layer failure")


def is_loopback(hostname: str) -> bool:
    try:
        return ipaddress.ip_address(hostname).is_loopback
    except ValueError:
        return hostname == "localhost"


def certificate_files(host: str, pattern: str) -> list[Path]:
    """From the certs.d folders of Docker Engine, rootless Docker and Docker Desktop."""
    roots = (
        Path("/etc/docker"),
        config_home() / "docker",
        Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker"),
    )
    found: list[Path] = []
    for root in roots:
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
    """Verified TLS, unless `settle` finds that less is allowed and all there is."""

    def __init__(self, host: str) -> None:
        self.host = host
        self.url = httpx.URL(f"https://{host}")
        self.verified = True
        self.http = http_client(self.url)

    def settle(self) -> None:
        """Finds out what the registry speaks. A fault that may pass is raised as it came."""
        # Every engine lists loopback as insecure, but whoever gave it a certificate wants that checked.
        loopback = is_loopback(self.url.host)
        if loopback and self._try_plain_http():
            return
        try:
            self.http.head(self.url.join("/v2/"), timeout=_FIRST_TIMEOUT)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            insecure = not loopback and self._listed_as_insecure()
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

    def _listed_as_insecure(self) -> bool:
        try:
            return credentials.is_insecure(Engine.connect(), self.host, self.url.host)
        except FactoryError:
            return False

    def is_home(self, url: httpx.URL) -> bool:
        """Whether the registry's credentials may go to `url`."""
        return (url.scheme, url.netloc) == (self.url.scheme, self.url.netloc)

    def checked(self, url: httpx.URL) -> httpx.URL:
        """An address that the registry named, unless it would take a TLS session into the clear."""
        if url.scheme not in ("https", self.url.scheme):
            raise MachineError(
                f"{self.host} points to {url.scheme}://{url.host}, which is not HTTPS.",
                "If it is behind a proxy, the proxy must set X-Forwarded-Proto.",
            )
        return url
