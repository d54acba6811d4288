"""Arguments that several commands share."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Select = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SELECT]...", help="An id, a glob or a framework's name.", show_default=False),
]


Gpus = Annotated[
    list[str] | None, typer.Option("--gpu", help="A GPU that it must run on: a name, sm_86 or 8.6. May be repeated.")
]
Driver = Annotated[str | None, typer.Option(metavar="VERSION", help="The NVIDIA driver, such as 535.104.05.")]
Cpu = Annotated[str | None, typer.Option(metavar="MODEL", help="A CPU's model, or a level such as x86-64-v2.")]
