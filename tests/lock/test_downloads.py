"""The host's downloads, from a real index on loopback."""

import pytest

from generator.core.errors import FactoryError
from generator.lock.downloads import cached, download, wheel_files
from generator.lock.wheels import WheelResolver
from generator.matrix.spec import Index
from tests.build.wheel_index import PASSWORD, USER, WheelIndex


@pytest.fixture
def index(tmp_path, monkeypatch):
    monkeypatch.setenv("GPU_IMAGES_CACHE", str(tmp_path))
    monkeypatch.setenv("GPU_IMAGES_INDEX_CORP_USERNAME", USER)
    monkeypatch.setenv("GPU_IMAGES_INDEX_CORP_PASSWORD", PASSWORD)
    with WheelIndex() as server:
        server.add("ours", "1.0")
        server.password = PASSWORD
        yield server
        server.shutdown()


def test_a_locked_wheel_is_downloaded_once_with_the_login(index):
    resolver = WheelResolver("3.12", "amd64", (Index("corp", index.url, ("ours",)),))
    wheels = resolver.wheels({"ours": "1.0"})
    (path,) = wheel_files(resolver, wheels)
    assert path.read_bytes() == index.wheels[path.name][1]
    index.wheels.clear()
    assert wheel_files(resolver, wheels) == [path]


def test_a_file_with_another_hash_is_not_kept(index):
    index.password, index.resets = None, 1
    with pytest.raises(FactoryError, match="does not have the SHA-256"):
        download(f"{index.url}/ours-1.0-py3-none-any.whl", "0" * 64)
    assert cached("0" * 64) is None
