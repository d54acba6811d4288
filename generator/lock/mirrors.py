"""How this host reaches packages: its mirrors, index credentials and certificates. None of it enters a lock."""

import configparser
import netrc
import os
import re
import ssl
import sys
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

import certifi

from generator.matrix.spec import Index, index_variable

CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


@dataclass(frozen=True)
class Login:
    host: str
    #: Some indexes take a token in place of the user's name.
    user: str = field(repr=False)
    password: str = field(repr=False)


def python_index() -> str | None:
    """The index that uv or pip is set to use here; None for their default. Extra indexes are left out on purpose:
    a package from one would be locked with nothing to say where it came from."""
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        if os.environ.get(name):
            return os.environ[name]
    return _uv_configured_index() or _pip_setting("index-url")


def conda_channel() -> str | None:
    return os.environ.get("GPU_IMAGES_CONDA_MIRROR") or None


def debian_mirror() -> str | None:
    return os.environ.get("GPU_IMAGES_DEBIAN_MIRROR", "").rstrip("/") or None


def caffe_source() -> str | None:
    return os.environ.get("GPU_IMAGES_CAFFE_SOURCE") or None


def urls(indexes: tuple[Index, ...]) -> list[str]:
    """Every place that a build is told to fetch from."""
    settings = (python_index(), conda_channel(), debian_mirror(), caffe_source())
    return [*(index.url for index in indexes), *filter(None, settings)]


def logins(indexes: tuple[Index, ...]) -> list[Login]:
    """Credentials for these indexes and the mirrors, and for no other host."""
    found = []
    for index in indexes:
        variable = index_variable(index.name)
        if password := os.environ.get(f"{variable}_PASSWORD"):
            user = os.environ.get(f"{variable}_USERNAME", "__token__")
            found.append(Login(urlsplit(index.url).hostname or "", user, password))
    for url in urls(indexes):
        if login := _login_for(url):
            found.append(login)
    return list({login.host: login for login in reversed(found)}.values())


def netrc_text(indexes: tuple[Index, ...]) -> str:
    def word(text: str) -> str:
        return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"' if re.search(r"""[\s"\\#]""", text) else text

    return "".join(f"machine {x.host} login {word(x.user)} password {word(x.password)}\n" for x in logins(indexes))


def without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def private_certificates() -> str:
    """What this host trusts beyond the public authorities, such as a proxy that re-signs TLS."""
    variables = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT")
    files = [*map(os.environ.get, variables), _pip_setting("cert"), ssl.get_default_verify_paths().cafile]
    public = {"".join(pem.split()) for pem in CERTIFICATE.findall(certifi.contents())}
    private = {}
    for file in dict.fromkeys(filter(None, files)):
        with suppress(OSError):
            for pem in CERTIFICATE.findall(Path(file).read_text(errors="replace")):
                if (key := "".join(pem.split())) not in public:
                    private[key] = pem + "\n"
    return "".join(private.values())


def trusted_certificates() -> str:
    return certifi.contents().encode("ascii", "ignore").decode() + private_certificates()


def _login_for(url: str) -> Login | None:
    parts = urlsplit(url)
    host = parts.hostname or ""
    if parts.username:
        return Login(host, unquote(parts.username), unquote(parts.password or ""))
    with suppress(OSError, netrc.NetrcParseError):
        if entry := netrc.netrc(os.environ.get("NETRC") or str(Path.home() / ".netrc")).hosts.get(host):
            return Login(host, entry[0], entry[2])
    return None


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _uv_configured_index() -> str | None:
    for path in (_config_home() / "uv/uv.toml", Path("/etc/uv/uv.toml")):
        with suppress(OSError, tomllib.TOMLDecodeError):
            config = tomllib.loads(path.read_text(encoding="utf-8-sig", errors="replace"))
            defaults = [index.get("url") for index in config.get("index", ()) if index.get("default")]
            if url := next(iter(defaults), None) or config.get("index-url") or config.get("pip", {}).get("index-url"):
                return str(url)
    return None


def _pip_setting(name: str) -> str | None:
    user = (Path.home() / ".pip/pip.conf", _config_home() / "pip/pip.conf", Path(sys.prefix, "pip.conf"))
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error, UnicodeError):
        chosen = os.environ.get("PIP_CONFIG_FILE", "")
        parser.read(["/etc/xdg/pip/pip.conf", "/etc/pip.conf", *user, chosen], encoding="utf-8-sig")
    values = (parser.get(section, key, fallback=None) for section in ("install", "global") for key in _spellings(name))
    return next(filter(None, values), None)


def _spellings(name: str) -> tuple[str, str]:
    return name, name.replace("-", "_")
