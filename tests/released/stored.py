"""The files that the first release stored. data/README.md says how they were made."""

import json
from pathlib import Path

import httpx

DATA = Path(__file__).with_name("data")
DIGESTS = json.loads((DATA / "digests.json").read_bytes())
ROWS = json.loads((DATA / "rows.json").read_bytes())
SURFACE = json.loads((DATA / "surface.json").read_bytes())

CPU_TAG = "released-1.32.0-cpu-py3.12"
GPU_TAG = "released-gpu-2.10.0-cuda12.8-cudnn9.10-py3.12"
CPU_LEVELS = {"static": "passed", "cpu": "passed", "old-cpu": "passed", "gpu": "not-applicable"}
GPU_LEVELS = CPU_LEVELS | {"gpu": "not-run"}

_MANIFEST_TYPES = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json"


def blob(digest):
    return (DATA / "registry/blobs" / digest.replace(":", "/")).read_bytes()


def _client(repository):
    host, _, name = repository.partition("/")
    return httpx.Client(base_url=f"http://{host}/v2/{name}", trust_env=False, timeout=None)


def load_repository(repository):
    """Fills `repository` with the stored one, byte for byte, and without the code under test."""
    sent = set()

    def put_blob(digest):
        upload = httpx.URL(client.post("blobs/uploads/").headers["Location"])
        client.put(upload.copy_add_param("digest", digest), content=blob(digest)).raise_for_status()
        sent.add(digest)

    def put_manifest(entry, name):
        manifest = json.loads(blob(entry["digest"]))
        for child in filter(None, [*manifest.get("manifests", []), manifest.get("subject")]):
            if child["digest"] not in sent:
                put_manifest(child, child["digest"])
        for part in filter(None, [*manifest.get("layers", []), manifest.get("config")]):
            if part["digest"] not in sent:
                put_blob(part["digest"])
        headers = {"Content-Type": entry["mediaType"]}
        client.put(f"manifests/{name}", content=blob(entry["digest"]), headers=headers).raise_for_status()
        sent.add(entry["digest"])

    with _client(repository) as client:
        for entry in json.loads((DATA / "registry/index.json").read_bytes())["manifests"]:
            put_manifest(entry, entry["annotations"]["org.opencontainers.image.ref.name"])


def digest_of(repository, name):
    """What a tag or digest resolves to; None where the repository lacks it."""
    with _client(repository) as client:
        reply = client.head(f"manifests/{name}", headers={"Accept": _MANIFEST_TYPES})
    return None if reply.status_code == 404 else reply.raise_for_status().headers["Docker-Content-Digest"]


def codes(answer, severity="error"):
    return {finding["code"] for finding in answer["findings"] if finding["severity"] == severity}


def only(row, members):
    """`row` without the members that later releases added."""
    return {name: row[name] for name in members}
