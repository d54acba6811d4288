"""Signs digests and checks signatures, with cosign."""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from generator.core.errors import InputError, MachineError
from generator.distribution.client import Client, fallback_tag
from generator.distribution.connection import certificate_files
from generator.oci import manifest as oci
from generator.oci.manifest import Descriptor

_DEADLINE = 300
_CERTIFICATE = "dev.sigstore.cosign/certificate"
#: What cosign says when it could look, and found nothing that verifies.
_REJECTIONS = ("no signatures found", "no matching signatures", "no matching attestations")


def signature_tag(digest: str) -> str:
    return f"{fallback_tag(digest)}.sig"


def is_our_signature(client: Client, layer: Descriptor) -> bool:
    """Whether a layer of a signature manifest was made by `--sign`. It says nothing of its validity."""
    try:
        return bool(json.loads(client.blob(layer))["optional"][oci.FORMAT] == oci.FORMAT_VERSION)
    except (ValueError, KeyError, TypeError):
        return False


@dataclass(frozen=True)
class Trust:
    """Whose signature counts: a public key's, or an identity's as its OIDC issuer vouches for it."""

    key: str | None = None
    identity: str | None = None
    issuer: str | None = None

    def __post_init__(self) -> None:
        if bool(self.identity) != bool(self.issuer) or bool(self.key) == bool(self.identity):
            raise InputError("A signature is checked with --key, or with both --identity and --issuer.")
        _check_key(self.key)

    def accepts(self, client: Client, digest: str) -> bool:
        if client.resolve(signature_tag(digest)) is None:
            return False
        if self.key:
            signer = [f"--key={self.key}", "--private-infrastructure"]
        else:
            signer = [f"--certificate-identity={self.identity}", f"--certificate-oidc-issuer={self.issuer}"]
        result = _cosign("verify", "--new-bundle-format=false", *signer, *_target(client, digest))
        if result.returncode and not any(rejection in result.stderr for rejection in _REJECTIONS):
            raise MachineError(_failure(f"check the signature of {digest}", result))
        return not result.returncode


class Signer:
    """Signs with a key, and then no transparency log; or keyless, through Sigstore."""

    def __init__(self, key: str | None) -> None:
        self._key = key
        _check_key(key)
        if key:  # A wrong password must show before anything is pushed.
            result = _cosign("public-key", f"--key={key}")
            if result.returncode:
                raise InputError(_failure("read the signing key", result), "COSIGN_PASSWORD holds its password.")
            self._public_key = result.stdout

    def sign(self, client: Client, digest: str) -> None:
        """Signs a digest, unless it has done so already."""
        if self._has_signed(client, digest):
            return
        how = [f"--key={self._key}", "--tlog-upload=false"] if self._key else []
        # A `.sig` tag: every cosign release and policy engine reads it, and it needs no Sigstore service.
        layout = ["--new-bundle-format=false", "--use-signing-config=false"]
        mark = f"--annotations={oci.FORMAT}={oci.FORMAT_VERSION}"
        result = _cosign("sign", "--yes", *how, *layout, mark, *_target(client, digest))
        if result.returncode:
            raise MachineError(_failure(f"sign {digest}", result))

    def _has_signed(self, client: Client, digest: str) -> bool:
        signatures = client.manifest(signature_tag(digest))
        if signatures is None:
            return False
        if not self._key:
            keyless = (one for one in signatures.layers if _CERTIFICATE in (getattr(one, "annotations", None) or ()))
            return any(is_our_signature(client, layer) for layer in keyless)
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(self._public_key)
            file.flush()
            return Trust(key=file.name).accepts(client, digest)


def _check_key(key: str | None) -> None:
    if not shutil.which("cosign"):
        raise MachineError("cosign is not on PATH.", "Install cosign 3.")
    if key and "\n" in key:
        raise InputError("--key takes a file's name, not the key itself.", "env://NAME reads a key from a variable.")
    if key and "://" not in key and not Path(key).is_file():
        raise InputError(f"The key file {key} does not exist.")


def _target(client: Client, digest: str) -> list[str]:
    """Makes the arguments with which cosign reaches the registry as we did. It reads Docker's logins itself."""
    flags = ["--allow-http-registry"] if client.url.scheme == "http" else []
    flags += [] if client.verified else ["--allow-insecure-registry"]
    for path in certificate_files(client.host, "*.crt")[:1]:
        flags.append(f"--registry-cacert={path}")
    for path in certificate_files(client.host, "*.cert")[:1]:
        flags += [f"--registry-client-cert={path}", f"--registry-client-key={path.with_suffix('.key')}"]
    return [*flags, f"{client.repository}@{digest}"]


def _cosign(*arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["cosign", *arguments],
            env={"COSIGN_PASSWORD": ""} | dict(os.environ),  # Or it would ask, and nobody would see the prompt.
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_DEADLINE,
        )
    except subprocess.TimeoutExpired as error:
        raise MachineError(f"cosign {arguments[0]} did not finish in {_DEADLINE} s.") from error


def _failure(job: str, result: subprocess.CompletedProcess[str]) -> str:
    last_line = result.stderr.strip().rpartition("\n")[2].removeprefix("error during command execution: ")
    return f"cosign could not {job}: {last_line}"
