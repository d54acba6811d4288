"""`scan` and its gate, with the real osv-scanner and small databases in its own format. The advisories are made up."""

import json
import os
import socket
import zipfile
from dataclasses import replace

import pytest

from generator.core.errors import MachineError
from generator.core.waivers import Waiver
from generator.lock.project import Project
from generator.publish import attachments
from generator.publish.osv import DATABASES, Rating
from generator.publish.sbom import Package, make_sbom
from generator.publish.scanning import Scanner
from generator.verify.terms import Terms, now
from tests.publish.fixtures import ROOT
from tests.publish.samples import connect, evidence_for, staged, tags_of
from tests.publish.workshop import Workshop

CRITICAL = [{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}]


def advisory(name, ecosystem, package, fixed, **more):
    ranges = [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": fixed}]}]
    affected = [{"package": {"ecosystem": ecosystem, "name": package}, "ranges": ranges}]
    return {"id": name, "modified": "2026-01-01T00:00:00Z", "summary": "A flaw.", "affected": affected, **more}


ADVISORIES = {
    "PyPI": [
        advisory("TEST-1", "PyPI", "numpy", "99", severity=CRITICAL, aliases=["CVE-0000-1"]),
        advisory("TEST-2", "PyPI", "numpy", "99", aliases=["CVE-0000-1"]),
        advisory("TEST-3", "PyPI", "numpy", "0.1", severity=CRITICAL),
        advisory("TEST-4", "PyPI", "pip", "99", database_specific={"severity": "MODERATE"}),
        advisory("TEST-5", "PyPI", "jaraco-context", "99"),
    ],
    # The binary package's own version, 1:12.2.0-14+deb12u1, would count as fixed.
    "Debian": [advisory("TEST-6", "Debian:12", "gcc-12", "12.2.0-15"), advisory("TEST-7", "Debian:13", "gcc-12", "99")],
    "Ubuntu": [advisory("TEST-8", "Ubuntu:22.04:LTS", "bash", "99")],
    "crates.io": [advisory("TEST-9", "crates.io", "tokio", "99.0.0")],
}
NUMPY = Package("pypi", "numpy", "2.0.0")
GCC = Package("deb", "libstdc++6", "1:12.2.0-14+deb12u1", {"distro": "debian-12", "upstream": "gcc-12@12.2.0-14"})


@pytest.fixture(autouse=True)
def databases(tmp_path, monkeypatch):
    for ecosystem, advisories in ADVISORIES.items():
        (folder := tmp_path / "osv-scanner" / ecosystem).mkdir(parents=True)
        with zipfile.ZipFile(folder / "all.zip", "w") as archive:
            for one in advisories:
                archive.writestr(f"{one['id']}.json", json.dumps(one))
    monkeypatch.setenv(DATABASES, str(tmp_path))
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{ROOT / '.tools/bin'}")
    return tmp_path / "osv-scanner"


def scan(*packages, fail_on=Rating.HIGH):
    return Scanner(fail_on, ROOT / "none.yaml").scan("id", packages)


def verdicts(findings):
    return {one["ids"][0]: (one["severity"], one["rating"]) for one in findings if one["code"] == "vulnerable"}


def test_a_crate_and_a_wheel_of_one_name_and_version_are_both_scanned():
    result = scan(Package("cargo", "numpy", "2.0.0", inside="uv"), NUMPY)
    assert (result.to_json()["not_scanned"], result.findings[0].code) == ([], "vulnerable")


def test_each_vulnerability_comes_once_with_its_rating_and_the_rest_is_named():
    result = scan(
        *(NUMPY, GCC, Package("pypi", "pip", "25.0"), Package("conda", "openssl", "3.0")),
        Package("pypi", "jaraco-context", "5.3", inside="setuptools"),
        Package("deb", "bash", "5.1-6ubuntu1", {"distro": "ubuntu-22.04"}),
        Package("cargo", "tokio", "1.0.0", inside="uv"),
        Package("pypi", "house-model", "1.0", source="index house"),
    )
    unrated = dict.fromkeys(("TEST-5", "TEST-6", "TEST-8", "TEST-9"), ("warning", None))
    rated = {"CVE-0000-1": ("error", "critical"), "TEST-4": ("warning", "medium")}
    assert verdicts(one.to_json() for one in result.findings) == rated | unrated
    assert "fixed in 99. Run `lock --upgrade-package numpy`" in result.findings[0].remedy
    assert result.to_json()["not_scanned"] == ["pkg:conda/openssl@3.0"]
    conda, private = (one.message for one in result.findings if one.code == "not-scanned")
    assert ("openssl" in conda, "house-model" in private) == (True, True)
    assert [one.severity for one in scan(GCC, fail_on=Rating.LOW).findings] == ["error"]


@pytest.mark.parametrize("content", [None, b"no archive", b"PK\5\6" + bytes(18)], ids=["missing", "damaged", "empty"])
def test_a_database_that_is_not_there_never_passes(databases, content):
    path = databases / "Debian/all.zip"
    path.unlink() if content is None else path.write_bytes(content)
    (finding,) = scan(GCC, replace(NUMPY, version="100")).findings
    assert (finding.code, finding.severity, "libstdc++6" in finding.message) == ("not-scanned", "error", True)
    with pytest.raises(MachineError, match="Nothing was scanned"):
        scan(GCC)


def test_no_scanner_and_a_failed_download_are_exit_3(cli, tmp_path):
    select = "cuda12.8-*"
    result = cli("scan", select, env={"PATH": str(tmp_path)})
    assert (result.returncode, result.stdout, "not installed" in result.stderr) == (3, "", True)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        env = dict.fromkeys(("HTTPS_PROXY", "https_proxy"), proxy) | dict.fromkeys(("NO_PROXY", "no_proxy"), "")
        result = cli("scan", select, env=env | {DATABASES: "", "DOCKER_HOST": f"unix://{tmp_path}/none"})
    assert (result.returncode, result.stdout, "no database" in result.stderr) == (3, "", True), result.stderr


def test_the_gate_withholds_tags_until_the_vulnerability_is_waived(cli, engine, repository, tmp_path):
    workshop = Workshop(tmp_path, engine)

    def run(*arguments, status):
        result = cli(*arguments, "--json", cwd=tmp_path)
        assert result.returncode == status, result.stdout + result.stderr
        return json.loads(result.stdout)["findings"]

    unbuilt = run("scan", workshop.cpu.id, status=1)
    assert verdicts(unbuilt).keys() == {"CVE-0000-1", "TEST-4"}
    assert any("system packages were not scanned" in one["message"] for one in unbuilt)
    publish = ["publish", workshop.cpu.id, "--repository", repository, "--fail-on", "critical"]
    try:
        workshop.build(workshop.cpu)
        assert verdicts(run(*publish, "--dry-run", status=1)).keys() == {"CVE-0000-1", "TEST-4", "TEST-6"}
        run(*publish, status=1)
        assert not tags_of(repository)
        matrix = json.loads(workshop.path.read_text())
        matrix["images"][0]["waive"] = [{"code": "vulnerable", "package": "numpy", "reason": "not reached"}]
        workshop.path.write_text(json.dumps(matrix))
        assert [one["waived"] for one in run(*publish, status=0) if "waived" in one] == ["not reached"]
    finally:
        workshop.clear()
    assert (
        verdicts(run("scan", f"{repository}:{workshop.cpu.tag}", "--fail-on", "low", status=1))["TEST-6"][0] == "error"
    )


def test_promote_scans_the_attached_sbom_and_refuses_an_empty_one(cli, repository, tmp_path):
    image = staged(repository)
    assert "no SBOM" in cli("promote", image.reference, "--fail-on", "high", cwd=tmp_path).stderr
    (target,) = Project.load(ROOT / "images.yaml").select(["onnxruntime-*-cpu-*-amd64"])
    with connect(repository) as client:
        sbom = json.dumps(make_sbom("", "", target.lock, {})).encode()
        attachments.attach(client, image, attachments.SBOM, sbom, {})
    result = cli("promote", image.reference, "--fail-on", "high", cwd=tmp_path)
    assert (result.returncode, "CVE-0000-1" in result.stdout, tags_of(repository)) == (1, True, {})
    terms = Terms(waivers=(Waiver("vulnerable", "not reached", "numpy"),), at=now())
    with connect(repository) as client:
        attachments.add_evidence(client, image, replace(evidence_for(image.key), terms=terms))
    assert "Waived: not reached" in cli("promote", image.reference, "--fail-on", "high", cwd=tmp_path).stdout
    assert image.tag in tags_of(repository)
