from typing import Annotated

import typer

from generator.cli import releases
from generator.cli.options import Json
from generator.publish.promotion import promote_references


def command(
    references: Annotated[list[str], typer.Argument(metavar="REPOSITORY@DIGEST...", help="What `stage` printed.")],
    allow_untested_gpu: releases.AllowUntestedGpu = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what passes; write nothing.")] = False,
    sign: releases.Sign = False,
    key: releases.SigningKey = None,
    as_json: Json = False,
) -> None:
    """Tag the staged images that passed their tests."""
    outcome = promote_references(references, releases.policy(allow_untested_gpu, dry_run, sign, key))
    releases.show(outcome, "would be promoted" if dry_run else "promoted", as_json)
