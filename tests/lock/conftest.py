from tests.build.conftest import git_server, index, small, workspace  # noqa: F401
