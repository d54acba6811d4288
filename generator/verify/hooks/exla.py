"""The step through EXLA itself downloads from Hex, so it runs only on request, and only then has a network."""

import os

from generator.verify.hooks import Extras

_REQUEST = "GPU_IMAGES_TEST_HEX"


def extras(gpu: bool, arch: str) -> Extras:
    return Extras(env={_REQUEST: "1"}, network=True) if os.environ.get(_REQUEST) == "1" else Extras()
