"""A team whose image is staged in a registry, and who tests it on runners. Also a real sshd on loopback."""

import io
import json
import os
import secrets
import shutil
import subprocess
import tarfile
from contextlib import contextmanager

import httpx
import yaml

from generator.engine import Engine
from tests.support.ports import free_port
from tests.support.waiting import wait_until
from tests.support.workspace import SMALL, Workspace

#: Ends with 0 only if this text reaches the image as it is.
AWKWARD = "a 'b' \"c\" $(HOME) $HOME `id` %j; \\ é"
COMPARE = f"import sys; assert sys.argv[1].encode().hex() == {AWKWARD.encode().hex()!r}"
CHECKS = [{"name": "it's $(awkward)", "run": ["python", "-c", COMPARE, AWKWARD]}]


def listens(port):
    return bool(subprocess.run(["ss", "-Hltn", f"sport = {port}"], capture_output=True, check=True).stdout)


@contextmanager
def serving(command, port):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: listens(port) or server.poll() is not None)
            assert server.poll() is None
            yield server
        finally:
            server.kill()


@contextmanager
def own_registry(folder):
    """For a network namespace, in which the suite's registry is out of reach. Gives its host."""
    port = free_port()
    with serving(["crane", "registry", "serve", f"--address=127.0.0.1:{port}", f"--disk={folder}"], port):
        yield f"127.0.0.1:{port}"


@contextmanager
def sshd(folder, **on_host):
    """Gives the variables under which `ssh gpu-host` logs in. While `folder/down` exists, no connection is made."""
    port = free_port()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    passed_on = {name: os.environ[name] for name in ("PATH", "SLURM_CONF", "APPTAINER_USERNS") if name in os.environ}
    passed_on |= {"DOCKER_HOST": Engine.connect().facts.address} | on_host  # `docker` knows of no private engine.
    variables = " ".join(f'"{name}={value}"' for name, value in (passed_on | {"XDG_CACHE_HOME": folder}).items())
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        f"PasswordAuthentication no\nStrictModes no\nPidFile none\nMaxStartups 100\nSetEnv {variables}\n"
    )
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "ssh_config").write_text(
        f'Match exec "test -e {folder}/down"\nPort {free_port()}\n'
        f"Host *\nHostName 127.0.0.1\nPort {port}\nIdentityFile {folder}/user\n"
        f"UserKnownHostsFile {folder}/known_hosts\n"
    )
    (folder / "bin").mkdir()
    (folder / "bin/ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/ssh_config "$@"\n')
    (folder / "bin/ssh").chmod(0o755)
    # sshd wants an account of its own. It gets one in a mount namespace, so the machine's accounts stay as they are.
    (folder / "passwd").write_text("root:*:0:0::/root:/bin/sh\nsshd:*:65533:65533::/run/sshd:/bin/false\n")
    start = (
        f"mount --bind {folder}/passwd /etc/passwd && mkdir -p /run/sshd && "
        f"exec {shutil.which('sshd')} -D -e -f {folder}/sshd_config"
    )
    with serving(["unshare", "--mount", "sh", "-c", start], port):
        yield {"PATH": f"{folder}/bin:{os.environ['PATH']}"}


class Team(Workspace):
    """A project with the small image, under a name of its own."""

    def __init__(self, path, cli, registry, env=None):
        super().__init__(path, cli)
        self.repository = f"{registry}/team/{secrets.token_hex(4)}"
        self.env = {"GPU_IMAGES_HOME": str(path / "state")} | (env or {})
        self.borrow("onnxruntime-*-cpu-*-amd64")

    def describe(self, runners, **keys):
        matrix = {"repository": self.repository, "runners": runners, "images": [SMALL | {"checks": CHECKS} | keys]}
        (self.path / "images.yaml").write_text(yaml.safe_dump(matrix))

    def answer(self, *arguments, status=0):
        return self.json(*arguments, status=status, env=self.env)

    def stage(self):
        self.reference = self.answer("stage")["images"][0]["reference"]

    def variant(self, *labels, files=None, env=()):
        """Another image in the registry, which shares the staged one's layers."""
        options = [f"--label={label}" for label in (f"mark={secrets.token_hex(4)}", *labels)]
        options += [f"--env={variable}" for variable in env]
        if files:
            with tarfile.open(self.path / "layer.tar", "w") as archive:
                for name, content in files.items():
                    member = tarfile.TarInfo(name)
                    member.size, member.mode = len(content), 0o755
                    archive.addfile(member, io.BytesIO(content))
            options.append(f"--append={self.path}/layer.tar")
        return subprocess.check_output(["crane", "mutate", self.reference, *options], text=True).strip()

    def slow_variant(self, seconds):
        """One whose cpu level takes that long."""
        hook = f"import sys, time\nif sys.argv[0].endswith('onnxruntime_probe.py'): time.sleep({seconds})"
        return self.variant(files={"slow/sitecustomize.py": hook.encode()}, env=["PYTHONPATH=/slow"])

    def unpullable_variant(self):
        """One that has lost a layer since this machine read it."""
        reference = self.variant(files={"lost": secrets.token_bytes(8)})
        self.run("test", reference, "--export", "read.py", env=self.env)
        digest = json.loads(subprocess.check_output(["crane", "manifest", reference]))["layers"][-1]["digest"]
        host, _, name = self.repository.partition("/")
        httpx.delete(f"http://{host}/v2/{name}/blobs/{digest}", trust_env=False).raise_for_status()
        return reference

    def not_run_because(self, *arguments):
        """Runs `test`, which must end in a runner's fault after a second try, and gives the reason."""
        done = self.run("test", *arguments, "--json", status=3, env=self.env)
        return reason_of_fault(done.stdout, done.stderr)

    def start_test(self, *arguments):
        return self.start("test", *arguments, "--json", env=self.env)


def reason_of_fault(stdout, stderr):
    answer = json.loads(stdout)
    errors = [each for each in answer["findings"] if each["severity"] == "error" and each["level"] != "static"]
    assert {each["code"] for each in errors} == {"runner-unavailable"}
    assert not [run for run in answer["results"][0]["runs"] if run["status"] == "failed" and run["level"] != "static"]
    assert stderr.count("trying once more") == 1
    return errors[0]["message"]


def until_said(process, words):
    """Reads a process's progress up to the next line with these words, and gives it."""
    said = ""
    for line in process.stderr:
        said += line
        if words in line:
            return said
    raise AssertionError(f"It never said {words!r}:\n{said}")


def goes_to_a_tag(team, runner):
    """With `test_on`, nothing but that runner's pass opens the gate. Gives the node that the evidence names."""
    refused = team.answer("promote", team.reference, status=1)
    assert "runner-untested" in {each["code"] for each in refused["findings"]}
    (result,) = team.answer("test")["results"]
    assert result["reference"] == team.reference
    assert {"level": "cpu", "status": "passed", "runner": runner, "device": None, "driver": None} in result["runs"]
    # The evidence is in the registry, so a machine with none of its own, and no engine, can promote.
    elsewhere = {"GPU_IMAGES_HOME": str(team.path / "elsewhere"), "DOCKER_HOST": f"unix://{team.path}/no-engine"}
    tags = team.json("promote", team.reference, env=elsewhere)["images"][0]["tags"]
    (row,) = team.answer("status")
    assert (sorted(tags), None) == (row["tags"], row["next"])
    return result["details"]["cpu"]["facts"]["node"]
