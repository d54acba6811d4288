import pytest

from generator.core.errors import InputError
from generator.oci.reference import Reference, Repository

DIGEST = "sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("text", "host", "name"),
    [
        ("localhost:5000/gpu", "localhost:5000", "gpu"),
        ("Registry.Example/a__b/c-d.e", "registry.example", "a__b/c-d.e"),
        ("[::1]:5000/gpu", "[::1]:5000", "gpu"),
        ("docker.io/gpu", "docker.io", "library/gpu"),
    ],
)
def test_repositories(text, host, name):
    assert Repository.parse(text) == Repository(host, name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not an image's name"),
        ("team/gpu", "needs a registry's host"),
        ("localhost:5000", "needs a registry's host"),
        ("https://registry.example/gpu", "URL scheme"),
        ("localhost:70000/gpu", "port"),
        ("localhost/gpu:latest", "has a tag"),
        ("localhost/Team/gpu", "lower case"),
        ("localhost/../gpu", "may hold"),
        ("localhost/gpu?x=1", "may hold"),
        ("localhost/gpu\n", "may hold"),
    ],
)
def test_bad_repositories_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        Repository.parse(text)


@pytest.mark.parametrize("parse", [Repository.parse, Reference.parse])
@pytest.mark.parametrize("scheme", ["", "https://"])
def test_a_password_in_a_name_is_not_repeated(parse, scheme):
    with pytest.raises(InputError) as caught:
        parse(f"{scheme}me:hunter2@registry.example/gpu:tag")
    assert "hunter2" not in caught.value.message


def test_references():
    assert Reference.published("localhost:5000/gpu:pytorch").target == "pytorch"
    assert str(Reference.published(f"localhost:5000/gpu:pytorch@{DIGEST}")) == f"localhost:5000/gpu@{DIGEST}"
    for text in ("localhost:5000/gpu", "localhost:5000/gpu@sha256:abc", "localhost:5000/gpu:a+b"):
        with pytest.raises(InputError, match="no valid tag or digest"):
            Reference.published(text)


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ("debian", "docker.io/debian:latest"),
        (f"debian:12-slim@{DIGEST}", f"docker.io/debian:12-slim@{DIGEST}"),
        (f"company/base@{DIGEST}", f"docker.io/company/base:latest@{DIGEST}"),
        ("localhost:5000/base", "localhost:5000/base:latest"),
    ],
)
def test_a_short_name_is_completed_as_docker_does(short, full):
    assert str(Reference.parse(short).as_pulled()) == full
