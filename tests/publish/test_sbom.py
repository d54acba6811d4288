from dataclasses import replace

from generator.lock.project import Project
from generator.publish.sbom import make_sbom
from tests.publish.fixtures import ROOT

LOCKS = list(Project.load(ROOT / "images.yaml").locks.values())


def listed(lock):
    return [(one["name"], one["version"]) for one in make_sbom("id", "digest", lock, {})["components"]]


def test_it_lists_what_other_stages_put_into_each_shipped_image_and_nothing_they_keep():
    for lock in LOCKS:
        added = {name for name, _ in listed(lock)} - {package.name for package in (*lock.wheels, *lock.conda)}
        assert added == ({"uv", "caffe", "libboost-python"} if lock.framework == "caffe" else {"uv"})


def test_an_entrys_own_uv_replaces_the_installers():
    lock = replace(LOCKS[0], wheels=(replace(LOCKS[0].wheels[0], name="uv", version="0.1"),))
    assert [version for name, version in listed(lock) if name == "uv"] == ["0.1"]
