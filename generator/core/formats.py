"""Reads the JSON documents that this tool stores into their typed models."""

from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import StringConstraints, TypeAdapter, ValidationError

from generator.core.errors import InputError

T = TypeVar("T")
#: A name, version or hash. Such values go into Dockerfiles, commands and pages, so they hold no quote or space.
Plain = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._%~][A-Za-z0-9._%~+!:@/-]*$")]
_adapter = cache(TypeAdapter)


def read_model(model: type[T], data: Any, origin: str, remedy: str) -> T:
    """`data` as a `model`, or an InputError that names the first member at fault."""
    try:
        found: T = _adapter(model).validate_python(data)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        member = ascii(".".join(map(str, first["loc"])))[1:-1][:80]
        raise InputError(f"{origin} is damaged: {member or 'the document'}: {first['msg']}.", remedy) from error
    return found


def read_stored(model: type[T], data: Any, newest: int, origin: str, remedy: str) -> T:
    """Like `read_model`, for a document whose `schema` must be one that this release reads."""
    schema = data.get("schema") if isinstance(data, dict) else None
    if schema is not None and schema not in range(1, newest + 1):
        raise InputError(f"{origin} has schema {ascii(schema)[:20]}; this release reads {newest}.", "Upgrade the tool.")
    if schema is None:
        raise InputError(f"{origin} is damaged: it has no schema.", remedy)
    return read_model(model, data, origin, remedy)
