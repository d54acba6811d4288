"""The catalog's JSON index. Its values end up in a shell command and on a page, so each is held to a narrow form."""

import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, get_args

from generator.core.errors import InputError
from generator.oci.reference import Reference, Repository
from generator.verify.evidence import LEVELS, Status

FORMAT = "gpu-images-catalog"
SCHEMA = 1
INDEX_FILE = "catalog.json"

_WORD = r"[A-Za-z0-9][A-Za-z0-9._+-]{0,199}"
_VERSION = r"[0-9]{1,9}(\.[0-9]{1,9}){0,4}([._+a-z][A-Za-z0-9._+-]{0,40})?"
_DRIVER = r"[0-9]{1,4}(\.[0-9]{1,4}){0,2}"
_TIME = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9:.]{8,20}(Z|[+-][0-9:]{5}))?"


def _hold(name: str, value: object, form: str, *, optional: bool = False) -> None:
    if not (optional and value is None) and not (isinstance(value, str) and re.fullmatch(form, value)):
        raise ValueError(f"{name} cannot be {ascii(value)[:80]}")


def _hold_name(name: str, value: str, parse: Callable[[str], object]) -> None:
    try:
        _hold(name, value, re.escape(str(parse(value))))
    except InputError as error:
        raise ValueError(f"{name} cannot be {ascii(value)[:80]}") from error


@dataclass(frozen=True)
class Support:
    """How an image serves one compute capability."""

    #: `native`, or `ptx` where the driver has to compile first.
    code: str
    driver: str | None

    def __post_init__(self) -> None:
        _hold("code", self.code, "native|ptx")
        _hold("driver", self.driver, _DRIVER, optional=True)


@dataclass(frozen=True)
class Needs:
    """What an image needs of a machine."""

    #: `measured` on the image's own binaries, or from the `tables`.
    source: str
    #: The oldest driver for any GPU. One GPU may need a newer one.
    driver: str | None = None
    #: By compute capability. What is absent is not served.
    gpus: Mapping[str, Support] = field(default_factory=dict)
    cpu_features: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _hold("source", self.source, "measured|tables")
        _hold("driver", self.driver, _DRIVER, optional=True)
        for capability in self.gpus:
            _hold("a compute capability", capability, r"[0-9]{1,2}\.[0-9]")
        for feature in self.cpu_features:
            _hold("a CPU feature", feature, _WORD)


@dataclass(frozen=True)
class Offer:
    """One image of one architecture. It starts with the members of a row of `list`."""

    id: str
    tag: str
    framework: str
    version: str | None
    cuda: str | None
    cudnn: str | None
    python: str | None
    arch: str
    #: What to pull; for an image of a matrix, its name once it is built.
    image: str
    locked: bool
    needs: Needs
    levels: Mapping[str, str] = field(default_factory=dict)
    #: The rest is known only of a published image. The size is that of a cold pull, in bytes.
    digest: str | None = None
    size: int | None = None
    compression: str | None = None
    created: str | None = None

    def __post_init__(self) -> None:
        for name in ("id", "tag", "framework", "arch"):
            _hold(name, getattr(self, name), _WORD)
        for name in ("version", "cudnn", "python"):
            _hold(name, getattr(self, name), _VERSION, optional=True)
        _hold("cuda", self.cuda, f"none|{_VERSION}", optional=True)
        _hold_name("image", self.image, Reference.parse)
        _hold("digest", self.digest, "sha256:[0-9a-f]{64}", optional=True)
        _hold("compression", self.compression, _WORD, optional=True)
        _hold("created", self.created, _TIME, optional=True)
        _hold("size", None if self.size is None else repr(self.size), "[0-9]{1,15}", optional=True)
        _hold("locked", repr(self.locked), "True|False")
        for level, status in self.levels.items():
            _hold("a level", level, "|".join(LEVELS))
            _hold("a status", status, "|".join(get_args(Status)))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Offer":
        needs = data["needs"]
        gpus = {capability: Support(row["code"], row["driver"]) for capability, row in needs["gpus"].items()}
        members = {name: data[name] for name in cls.__dataclass_fields__}
        members["needs"] = Needs(needs["source"], needs["driver"], gpus, tuple(needs["cpu_features"]))
        return cls(**members)


@dataclass(frozen=True)
class Catalog:
    repository: str
    generated: str
    #: In order of preference.
    images: tuple[Offer, ...]

    def __post_init__(self) -> None:
        _hold_name("repository", self.repository, Repository.parse)
        _hold("generated", self.generated, _TIME)
        for offer in self.images:
            _hold("image", offer.image, re.escape(f"{self.repository}:{offer.tag}"))

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, "schema": SCHEMA, **asdict(self)}

    @classmethod
    def from_json(cls, data: Any, origin: str) -> "Catalog":
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise InputError(f"{origin} is not a catalog.", "Give the catalog.json that `catalog` wrote.")
        if data.get("schema") != SCHEMA:
            schema = ascii(data.get("schema"))[:20]
            raise InputError(f"{origin} has schema {schema}; this release reads {SCHEMA}.", "Upgrade the tool.")
        try:
            return cls(data["repository"], data["generated"], tuple(map(Offer.from_json, data["images"])))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"{origin} is damaged: {cause}.", "Run `catalog` again.") from error
