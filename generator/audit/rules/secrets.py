"""Private keys and credentials. Whoever pulls an image gets every layer of it, and its history."""

from collections.abc import Iterator

from generator.audit.reading import secrets
from generator.audit.reading.layers import Scan
from generator.audit.rules.subject import Subject
from generator.core.findings import Finding

_CODE = "baked-secret"
_REMEDY = "Revoke it, and build again without it: give secrets to a discarded stage or at run time."


def judge(subject: Subject) -> Iterator[Finding]:
    image = subject.image
    for number, layer in enumerate(image.scans, 1):
        shipped = _shipped_in_wheels(layer)
        for path, file in layer:
            if file.secret is None:
                continue
            message = f"{path} in layer {number} holds {file.secret}."
            if path in shipped:
                yield Finding(
                    _CODE, "warning", f"{message} A Python package ships it, so it is no secret.", "Never use it."
                )
                continue
            if image.tree.get(path) is not file:
                message += " A later layer removes it, but it can still be read from this one."
            remedy = "Delete the host keys in the step that installs the SSH server, and make them at start."
            yield Finding(_CODE, "error", message, remedy if "/ssh_host_" in path else _REMEDY)
    places = {f"The variable {name}": f"{name}={value}" for name, value in image.env.items()}
    places |= {f"The label {name}": f"{name}={value}" for name, value in image.labels.items()}
    places["The entrypoint or command"] = " ".join(image.words("Entrypoint") + image.words("Cmd"))
    places |= {f"Step {number} of the history": step for number, step in enumerate(image.history, 1)}
    for place, text in places.items():
        if kind := secrets.in_command(text):
            yield Finding(_CODE, "error", f"{place} holds {kind}.", _REMEDY)


def _shipped_in_wheels(layer: Scan) -> set[str]:
    """Those of the layer's secrets that a wheel's RECORD lists, its own metadata apart."""
    suspects = {path for path, file in layer if file.secret and ".dist-info/" not in path}
    records = (each for each in layer if suspects and each[0].endswith(".dist-info/RECORD"))
    return suspects.intersection(
        f"{path.rsplit('/', 2)[0]}/{line.partition(',')[0]}"
        for path, record in records
        for line in record.content.decode(errors="replace").splitlines()
    )
