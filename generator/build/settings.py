"""The build arguments that carry this host's way to the packages into a build, and into no layer or history entry."""

import base64
import io
import os
import shlex
import tarfile
from urllib.parse import urlsplit

from generator.core.errors import MachineError
from generator.lock import mirrors
from generator.matrix.spec import Index

_PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
#: Linux takes no environment variable over 128 KiB.
_LARGEST = 120_000


def host_arguments(indexes: tuple[Index, ...]) -> dict[str, str]:
    """Only arguments that Docker predefines, which it keeps out of the history. files/image-layer unpacks them."""
    index = mirrors.python_index()
    variables = {
        "UV_DEFAULT_INDEX": index,
        "PIP_INDEX_URL": index,
        "CONDA_MIRROR": mirrors.conda_channel(),
        "DEBIAN_MIRROR": mirrors.debian_mirror(),
        "CAFFE_SOURCE": mirrors.caffe_source(),
    }
    exports = (f"export {name}={shlex.quote(mirrors.without_login(url))}\n" for name, url in variables.items() if url)
    files = {
        "settings.sh": "".join(exports),
        "netrc": mirrors.netrc_text(indexes),
        "extra.pem": mirrors.private_certificates(),
    }
    packed = "gpu-images:" + base64.b64encode(_archive(files)).decode()
    if len(packed) > _LARGEST:
        raise MachineError(
            "This host trusts too many private certificates to pass them to a build.",
            "Point SSL_CERT_FILE at a file with the public authorities and your proxy's.",
        )
    return {"FTP_PROXY": packed} | {name: os.environ[name] for name in _PROXIES if os.environ.get(name)}


def uses_loopback(indexes: tuple[Index, ...]) -> bool:
    """Whether a build must share the host's network to reach an index, a mirror or a proxy."""
    names = (urlsplit(url).hostname or "" for url in (*mirrors.urls(indexes), *map(os.environ.get, _PROXIES)) if url)
    return any(name in ("localhost", "::1") or name.startswith("127.") for name in names)


def _archive(files: dict[str, str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text.encode()), 0o600
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()
