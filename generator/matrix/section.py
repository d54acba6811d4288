"""A mapping of images.yaml, as a pydantic model that notes every mistake in it and goes on."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from generator.core.text import nearest, suggestion
from generator.matrix.document import duplicate
from generator.matrix.mistakes import Mistake, Mistakes, Place
from generator.matrix.values import Node, context


@dataclass(frozen=True)
class Reading:
    """What every validator of one file shares."""

    #: The matrix file's folder, which all files must lie in.
    folder: Path
    mistakes: Mistakes = field(default_factory=Mistakes)
    #: The requirements in each file that was read, so that entries which share a file read it once.
    requirements: dict[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass
class Typed:
    """Where and how a section was typed."""

    place: Place
    #: The place of each key that is typed here, and not merged in.
    own: dict[str, Place] = field(default_factory=dict)
    #: The keys that are null, which undoes a default.
    nulls: set[str] = field(default_factory=set)
    #: The keys that were reported as misspelt or wrong, so that their absence is no second mistake.
    faulty: set[str] = field(default_factory=set)


class Section(BaseModel):
    """Keys are read in any letter case. A value with a mistake reads as an empty tuple."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    #: What to call it in a message.
    what: ClassVar[str]
    #: What people write for a key that has another name. Only suggested, never accepted.
    meant: ClassVar[dict[str, str]] = {}
    #: Keys that start so are passed over.
    ignored: ClassVar[tuple[str, ...]] = ()

    typed: SkipJsonSchema[Any] = Field(None, repr=False)

    @classmethod
    def names(cls) -> list[str]:
        return [info.alias or name for name, info in cls.model_fields.items() if name != "typed"]

    def given(self) -> dict[str, Any]:
        """The values that were typed, by key."""
        fields = type(self).model_fields
        return {fields[name].alias or name: getattr(self, name) for name in self.model_fields_set - {"typed"}}

    def lacks(self, key: str) -> bool:
        """Whether a key is missing, with no mistake noted about it yet."""
        return not getattr(self, key) and key not in self.typed.faulty

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, node: Node, info: ValidationInfo) -> dict[str, Any]:
        keys, typed, mistakes = cls.names(), Typed(node.place), context(info).mistakes
        if node.pairs is None:
            raise Mistake(node.place, f"Expected keys such as `{keys[0]}: ...` in {cls.what}, found {node}.")
        found: dict[str, tuple[Node, Node]] = {}
        for key, value in node.pairs:
            name = str(key.text).strip().lower()
            if name in found and key.text not in node.merged:
                mistakes.add(key.place, duplicate(key, found[name][0]))
            elif name in keys:
                found.setdefault(name, (key, value))
            elif not name.startswith(cls.ignored):
                mistakes.add(key.place, f"Unknown key {key} in {cls.what}. {cls._hint(name)}")
                typed.faulty |= {known for known in keys if suggestion(name, [known])}
        typed.own = {name: key.place for name, (key, _) in found.items() if key.text not in node.merged}
        typed.nulls = {name for name, (_, value) in found.items() if value.is_null}
        return {name: value for name, (_, value) in found.items() if not value.is_null} | {"typed": typed}

    @field_validator("*", mode="wrap")
    @classmethod
    def _gathered(cls, value: Any, validate: Any, info: ValidationInfo) -> Any:
        with context(info).mistakes.gathered():
            return validate(value)
        info.data["typed"].faulty.add(info.field_name)
        return ()

    @classmethod
    def _hint(cls, key: str) -> str:
        before, _, after = key.partition(":")
        if before in cls.names() and after:
            return "Put a space after the colon."
        if key[:1].isdigit():
            return "Several values need brackets: [a, b]."
        return nearest(key, cls.names(), cls.meant)
