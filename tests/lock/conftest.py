from tests.build.conftest import index, small, workspace  # noqa: F401
