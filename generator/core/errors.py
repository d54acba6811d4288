"""Why the tool could not do its job. A verdict on an image is a `Finding`, never an exception."""


class FactoryError(Exception):
    """A job that failed, with its cause and, where one is known, the way out."""

    exit_status = 1

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy

    def to_json(self) -> dict[str, str]:
        return {"message": self.message, "remedy": self.remedy}


class InputError(FactoryError):
    """Bad input or usage."""

    exit_status = 2


class MachineError(FactoryError):
    """This machine cannot do the job: no engine, no GPU, no disk, or a registry out of reach."""

    exit_status = 3
