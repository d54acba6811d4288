"""What a resolver says when no set of packages exists."""

from typing import Literal

from generator.core.errors import InputError

#: What a next try should change. `interpreter` rules a Python out for every version of the framework, and
#: `nothing` means that no other try can succeed.
Blame = Literal["interpreter", "python", "cuda", "version", "nothing"]


class Unsatisfiable(InputError):
    def __init__(self, message: str, blame: Blame, remedy: str = "") -> None:
        super().__init__(message, remedy)
        self.blame = blame
