"""`make registry`."""

import secrets
import shlex
import subprocess


def test_another_registry_on_the_port_is_not_taken_for_its_own(registry, docker_compose_command):
    compose = [*shlex.split(docker_compose_command), "--project-name", f"second-{secrets.token_hex(4)}"]
    try:
        done = subprocess.run([*compose, "up", "--detach"], capture_output=True, text=True)
    finally:
        subprocess.run([*compose, "down", "--volumes"], check=True, capture_output=True)
    assert done.returncode == 3
    assert f"Another server has {registry}" in done.stderr
