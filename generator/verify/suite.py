"""The `test` command, as a function."""

from collections.abc import Sequence
from pathlib import Path

from generator.build.current import Built
from generator.core.errors import FactoryError, MachineError
from generator.engine import Engine
from generator.verify.evidence import LEVELS
from generator.verify.host import check_host, host_frameworks
from generator.verify.levels import check_options
from generator.verify.model import Options, Result, not_run
from generator.verify.selection import select

_DEFAULTS = Options()


def run_tests(
    names: Sequence[str] = (),
    options: Options = _DEFAULTS,
    *,
    matrix: Path = Path("images.yaml"),
    host: bool = False,
    engine: Engine | None = None,
) -> list[Result]:
    """Runs every level that this machine allows, and keeps the evidence.

    `names` are images, or selections from `matrix`; none means all that the engine can run. With `host` they are
    frameworks, probed in this Python. A fault in an image is a finding in its result, never an exception.
    """
    if host:
        return [check_host(framework, options) for framework in host_frameworks(names)]
    engine = engine or Engine.connect()
    subjects = select(engine, names, matrix)
    for subject in subjects:
        if subject.image:
            check_options(options, subject.reference, subject.image.arch)
    return [_check(engine, subject, options) for subject in subjects]


def _check(engine: Engine, subject: Built, options: Options) -> Result:
    from generator.verify.image import check_image  # --host does without audit and what it depends on.

    try:
        if problem := subject.problem():
            return _untested(subject, problem.message, problem.code, problem.remedy)
        assert subject.image
        return check_image(engine, subject.reference, subject.image, options)
    except MachineError:
        raise
    except FactoryError as error:  # This image is unreadable, or its labels are. The others go on.
        return _untested(subject, error.message, "not-tested", error.remedy)


def _untested(subject: Built, reason: str, code: str, remedy: str) -> Result:
    """No level has run, so the image's evidence stays as it is."""
    levels = dict.fromkeys(LEVELS, not_run(reason))
    return Result(subject.reference, levels | {"static": not_run(reason, code, remedy)})
