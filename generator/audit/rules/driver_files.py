"""The driver belongs to the host. A copy in the image hides it, or blocks its mount."""

import re
from collections.abc import Iterator

from generator.audit import copies
from generator.audit.rules.subject import Subject
from generator.core.findings import Finding
from generator.core.text import some
from generator.cuda import libraries

_CODE = "driver-library-mismatch"


def judge(subject: Subject) -> Iterator[Finding]:
    tree = subject.image.tree
    loaded = {path for each in subject.stacks for path in each.loaded}
    searched: dict[str, list[str]] = {"stubs": [], "compat": [], "": []}
    idle = []
    for folder, name, _ in tree.walk():
        if not libraries.DRIVER.match(name) or not tree.is_file(path := f"{folder}/{name}"):
            continue
        real = tree.resolve(path) or path
        kind = re.search(r"[/-](stubs|compat)/", real)
        if folder in subject.loader.shared_folders or real in loaded:
            searched[kind[1] if kind else ""].append(path)
        elif not copies.SET_ASIDE.search(real):
            idle.append(path)
    if paths := searched["stubs"]:
        message = f"A link-time stub is on the search path, where it can hide the driver (error 34): {some(paths)}."
        yield Finding(_CODE, "error", message, "Name the stubs folder in LIBRARY_PATH only, which is for the linker.")
    if paths := searched["compat"]:
        message = "Forward-compatibility libraries are on the search path. They give error 803 on a newer driver and "
        message += f"804 on a GeForce: {some(paths)}."
        yield Finding(_CODE, "error", message, "Take the compat folder out of LD_LIBRARY_PATH and ld.so.conf.")
    if paths := searched[""]:
        message = f"Driver files are baked into the image, and clash with the host's: {some(paths)}."
        yield Finding(_CODE, "error", message, "Remove them. Install no driver package, and commit no GPU container.")
    if idle:
        message = f"The image holds driver files, though on no search path: {some(idle)}."
        yield Finding(_CODE, "warning", message, "Remove them: the host brings the driver.")
