"""One HTTP exchange with a registry: authorisation, redirects and the wording of refusals."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass

import httpx

from generator.core.errors import MachineError
from generator.core.retrying import TransientError
from generator.distribution.auth import Authenticator
from generator.distribution.connection import Connection
from generator.distribution.retrying import FIRST_ATTEMPTS, raise_if_transient, retried
from generator.oci.reference import Repository
from generator.oci.stream import Stream

#: Layers are streamed, so no reply that is kept has a reason to be larger.
_LARGEST_REPLY = 32 << 20
_REDIRECTS = 10
#: A registry may be silent for long while it moves a layer into its storage.
_UPLOAD_TIMEOUT = httpx.Timeout(300, connect=15)
#: A fresh token can lapse on its way, so one refusal of it is not yet a denial.
_LOGINS = 2
#: distribution rewrites its link to a blob or manifest in place, and gives both codes to a manifest that refers to it
#: in that moment. What is really missing gets only the second.
_BEING_REWRITTEN = (b"DIGEST_INVALID", b"MANIFEST_BLOB_UNKNOWN")

Body = bytes | Callable[[], Iterable[bytes]]


@dataclass(frozen=True)
class Reply:
    status: int
    url: httpx.URL
    headers: httpx.Headers
    content: bytes
    next_page: httpx.URL | None


class Session:
    def __init__(self, repository: Repository, actions: str) -> None:
        self.repository = repository
        self.connection = Connection(repository.api_host)
        self._auth = Authenticator(self.connection, repository, actions)
        retried(f"reach the registry {repository.host}", self.connection.settle, FIRST_ATTEMPTS)

    def url(self, path: str) -> httpx.URL:
        return self.connection.url.join(f"/v2/{self.repository.name}/{path}")

    def send(
        self,
        job: str,
        method: str,
        url: httpx.URL,
        *,
        headers: Mapping[str, str] | None = None,
        body: Body | None = None,
        allow: Collection[int] = (),
        visit: Callable[[Stream], None] | None = None,
    ) -> Reply:
        """Sends one request, and raises any status but a success or those in `allow`. `visit` streams the body."""
        logins = 0
        for _ in range(_REDIRECTS + _LOGINS):
            home = self.connection.is_home(self.connection.checked(url))
            authorization = self._auth.header() if home else None
            request = self.connection.http.build_request(
                method,
                url,
                headers={**(headers or {}), **({"Authorization": authorization} if authorization else {})},
                content=body() if callable(body) else body,
                timeout=_UPLOAD_TIMEOUT if callable(body) else httpx.USE_CLIENT_DEFAULT,
            )
            request.headers.pop("Cookie", None)  # Cookies ignore ports, and Harbor takes one for a browser's.
            with closing(self.connection.http.send(request, stream=True)) as response:
                raise_if_transient(response)
                if visit and response.is_success:
                    visit(Stream(response.iter_bytes()))
                    return Reply(response.status_code, response.url, response.headers, b"", None)
                reply = _read(response)
            if response.has_redirect_location:
                url = url.join(reply.headers["Location"])
            elif reply.status == httpx.codes.UNAUTHORIZED and home and logins < _LOGINS:
                logins += 1
                self._auth.answer(reply.headers.get("WWW-Authenticate", ""), authorization)
            elif response.is_success or reply.status in allow:
                return reply
            elif reply.status == httpx.codes.BAD_REQUEST and all(code in reply.content for code in _BEING_REWRITTEN):
                raise TransientError("the registry cannot read a part that it refers to (HTTP 400 DIGEST_INVALID)")
            else:
                raise self._refusal(job, reply)
        raise MachineError(f"Could not {job}: the registry redirects without end.")

    def _refusal(self, job: str, reply: Reply) -> MachineError:
        said = reply.content.decode(errors="replace")
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            said = "; ".join(f"{error['code']}: {error['message']}" for error in json.loads(said)["errors"])
        said = " ".join(self._auth.without_secrets(said).split())[:300]
        reason = f"HTTP {reply.status} {said}".strip()
        if reply.status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            return self._auth.denial(job, reason)
        remedies = {
            404: f"Check that {self.repository.host} is a registry, and that the repository exists there.",
            405: "The registry is read-only, or has deletion turned off.",
            413: "A proxy in front of the registry limits the size of uploads.",
        }
        return MachineError(f"Could not {job}: {reason}", remedies.get(reply.status, ""))


def _read(response: httpx.Response) -> Reply:
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > _LARGEST_REPLY:
            raise MachineError(f"{response.url.host} sent a reply of more than {_LARGEST_REPLY >> 20} MB.")
    following = response.links.get("next", {}).get("url")
    next_page = response.url.join(following) if following else None
    return Reply(response.status_code, response.url, response.headers, bytes(content), next_page)
