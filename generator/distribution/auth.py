"""Answers a registry's Basic and Bearer challenges with Docker's stored login."""

import base64
import math
import re
import threading
import time
from functools import cached_property

import httpx

from generator.core.errors import MachineError
from generator.distribution.connection import Connection
from generator.distribution.retrying import raise_if_transient
from generator.engine.credentials import Login, stored_login
from generator.oci.manifest import reading
from generator.oci.reference import Repository

_PARAMETER = re.compile(r'(\w+)=(?:"([^"]*)"|([^\s,]+))')
_TOKEN = re.compile(r"[!-~]+")


class Authenticator:
    """Holds the Authorization header, for any number of threads."""

    def __init__(self, connection: Connection, repository: Repository, actions: str) -> None:
        self._connection = connection
        self._repository = repository
        self._scope = f"repository:{repository.name}:{actions}"
        self._lock = threading.Lock()
        self._challenge = ""
        self._header: str | None = None
        self._renew_at = math.inf
        self._secrets: set[str] = set()

    @cached_property
    def login(self) -> Login | None:
        """Read only once a registry asks, so that a broken helper does not stand in an open registry's way."""
        login = stored_login(self._repository.host)
        if login:
            self._secrets |= {login.secret, _basic(login)}
        return login

    def header(self) -> str | None:
        with self._lock:
            if time.monotonic() > self._renew_at:
                self._renew()
            return self._header

    def answer(self, challenge: str, refused: str | None) -> None:
        """Has the header that was `refused` replaced, unless another thread already did."""
        with self._lock:
            if self._header == refused:
                self._challenge, self._renew_at = challenge, -math.inf

    def without_secrets(self, text: str) -> str:
        """For what a server says, which may echo what it was sent."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text

    def denial(self, job: str, reason: str) -> MachineError:
        host = self._repository.host
        if self.login is None:
            return MachineError(
                f"Could not {job}: access is denied ({reason}), and Docker has no credentials for {host}.",
                f"Run `docker login {host}`.",
            )
        return MachineError(
            f"Could not {job}: access is denied to {self.login.user or 'the stored token'} ({reason}).",
            f"Check the account's rights on {self._repository}, or run `docker login {host}` again.",
        )

    def _renew(self) -> None:
        scheme, _, rest = self._challenge.partition(" ")
        if scheme.lower() == "bearer":
            self._fetch_token({name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(rest)})
        elif scheme.lower() == "basic" and self.login:
            self._header, self._renew_at = f"Basic {_basic(self.login)}", math.inf

    def _covers(self, scope: str) -> bool:
        (resource, _, actions), (ours, _, our_actions) = scope.rpartition(":"), self._scope.rpartition(":")
        return resource == ours and set(actions.split(",")) <= set(our_actions.split(","))

    def _fetch_token(self, challenge: dict[str, str]) -> None:
        host = self._repository.host
        with reading(f"The challenge of {host}", httpx.InvalidURL):
            realm = self._connection.checked(httpx.URL(challenge["realm"]))
        # Ours covers the whole run; a registry may also ask for one in words of its own.
        scopes = [self._scope, *(scope for scope in challenge.get("scope", "").split() if not self._covers(scope))]
        service = {"service": challenge["service"]} if "service" in challenge else {}
        http, login = self._connection.http, self.login
        # No redirect is followed: the login goes to the service that the registry named, and nowhere else.
        if login and login.user is None:
            grant = {"grant_type": "refresh_token", "refresh_token": login.secret, "client_id": "gpu-images"}
            response = http.post(realm, data=service | grant | {"scope": " ".join(scopes)})
        else:
            headers = {"Authorization": f"Basic {_basic(login)}"} if login else {}
            response = http.get(realm.copy_merge_params({**service, "scope": scopes}), headers=headers)
        raise_if_transient(response)
        if not response.is_success:
            raise self.denial(f"log in to {host}", f"its token service answers HTTP {response.status_code}")
        with reading(f"The token from {realm.host}"):
            reply = response.json()
            token = reply.get("token") or reply["access_token"]
            if not _TOKEN.fullmatch(token):
                raise ValueError("it cannot be sent in a header")
            self._renew_at = time.monotonic() + 0.8 * float(reply.get("expires_in") or 60)
        self._secrets.add(token)
        self._header = f"Bearer {token}"


def _basic(login: Login) -> str:
    return base64.b64encode(f"{login.user or ''}:{login.secret}".encode()).decode()
