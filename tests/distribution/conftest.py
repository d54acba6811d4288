from tests.distribution.fixtures import *  # noqa: F403
from tests.publish.fixtures import *  # noqa: F403
