"""Asks an entry's indexes whether they let us in. uv reports a refused login as a package that does not exist."""

import ssl
from contextlib import suppress
from urllib.parse import urlsplit

import httpx

from generator.core.errors import MachineError
from generator.lock import mirrors
from generator.matrix.spec import Index, index_variable


def refuse_denied(indexes: tuple[Index, ...]) -> None:
    logins = {login.host: (login.user, login.password) for login in mirrors.logins(indexes)}
    for index in indexes:
        login = logins.get(urlsplit(index.url).hostname or "")
        with suppress(httpx.HTTPError):
            trust = ssl.create_default_context(cadata=mirrors.trusted_certificates())
            response = httpx.get(f"{index.url.rstrip('/')}/{index.packages[0]}/", auth=login, verify=trust)
            # Some indexes answer 403 for any package that they do not have.
            if response.status_code == 401 or (login and response.status_code == 403):
                variable = index_variable(index.name)
                raise MachineError(
                    f"The index {index.name} {'refused the login' if login else 'needs a login'}.",
                    f"Put it in ~/.netrc, or in {variable}_USERNAME and {variable}_PASSWORD.",
                )
