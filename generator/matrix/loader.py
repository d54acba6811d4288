"""A matrix file to a Matrix, or to one error that lists all of its mistakes."""

import math
import os
from pathlib import Path

from generator.core.errors import InputError
from generator.core.progress import say
from generator.matrix import limits
from generator.matrix.document import parse
from generator.matrix.expand import AXES, expand, matches_of, values_of
from generator.matrix.mistakes import Mistake, Mistakes, Place
from generator.matrix.model import File
from generator.matrix.section import Reading
from generator.matrix.spec import Matrix, Spec
from generator.matrix.text import read_text
from generator.oci.reference import Repository


def load_matrix(path: Path) -> Matrix:
    """Reads, checks and expands a matrix file. Raises InputError with every mistake in it."""
    path = Path(path)
    if not os.path.lexists(path):
        other = path.with_suffix(".yml")
        remedy = f"Did you mean `-f {other}`?" if os.path.exists(other) else "`init` writes one; `-f` names another."
        raise InputError(f"There is no matrix file {path}.", remedy)
    reading = Reading(path.parent)
    with reading.mistakes.gathered():
        root = parse(read_text(path), str(path), reading.mistakes)
        if root is None:
            raise Mistake(Place(str(path), 1), "The file is empty. It needs `images`, a list of entries.")
        file = File.model_validate(root, context=reading)
        specs = _specs(file, reading.mistakes)
    reading.mistakes.refuse()
    _warn_unless_publishable(file)
    matches = matches_of(specs, file.exclude)
    for rule, matched in zip(file.exclude, matches, strict=True):
        if not matched:
            say(f"warning: {rule.typed.place}: This `exclude` rule matches no image. Rules see values as typed.")
    excluded = set[int]().union(*matches)
    if len(excluded) == len(specs):
        raise InputError(f"{file.exclude[0].typed.place}: `exclude` removes every image.", "Narrow its rules.")
    return Matrix(path, file.repository or None, tuple(spec for at, spec in enumerate(specs) if at not in excluded))


def _specs(file: File, mistakes: Mistakes) -> list[Spec]:
    if file.lacks("images"):
        place = file.typed.own.get("images", file.typed.place)
        mistakes.add(place, "The file has no images. Under `images`, list entries: `- framework: pytorch`.")
    for rule in file.exclude:
        if not rule.given() and not rule.typed.faulty:
            mistakes.add(rule.typed.place, "This `exclude` rule is empty, and would remove every image.")
    specs: list[Spec] = []
    total = 0
    for entry in file.images:
        values = values_of(entry, file.defaults or None)
        total += math.prod(len(values[key]) for key in AXES if key in values)
        if total > limits.IMAGES:
            raise Mistake(entry.typed.place, f"This entry takes the matrix over the limit of {limits.IMAGES:,} images.")
        if "framework" in values:
            specs += expand(entry, values, mistakes)
        elif entry.lacks("framework"):
            mistakes.add(entry.typed.place, "This entry has no `framework`.")
    return specs


def _warn_unless_publishable(file: File) -> None:
    """A `repository` with no host stops only publishing, so the rest of the file still works."""
    try:
        if file.repository:
            Repository.parse(file.repository)
    except InputError as error:
        say(f"warning: {file.typed.own.get('repository', file.typed.place)}: {error.message} {error.remedy}")
