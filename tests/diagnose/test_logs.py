"""However a log was recorded, it gives the same findings."""

import json
import random
import re
import textwrap
import tracemalloc

import pytest

from generator.diagnose.explain import explain
from generator.diagnose.logs import BLOCK
from tests.diagnose.samples import codes, findings, training

ERROR = (
    "RuntimeError: cuDNN version incompatibility: "
    "PyTorch was compiled  against (9, 19, 0) but found runtime version (9, 1, 0)."
)
NOISE = random.Random(1).randbytes(300_000)


def cut(text, width):
    return [text[start : start + width] for start in range(0, len(text), width)]


def prefixed(prefix):
    return "".join(f"{prefix}{line}\n" for line in cut(ERROR, 23))


FORMS = {
    "colours": re.sub(r"(\w+)", "\x1b[1;31m\\1\x1b[0m", ERROR),
    "colours in JSON": json.dumps({"log": re.sub(r"(\w+)", "\x1b[31m\\1\x1b[0m", ERROR)}),
    "CRLF": "\r\n".join(textwrap.wrap(ERROR, 30)),
    "after a progress bar": f" 10%|#   |\r 20%|##  |\r{ERROR}",
    "UTF-16": f"größe │\n{ERROR}".encode("utf-16"),
    "UTF-16 big-endian, no mark": ERROR.encode("utf-16-be"),
    "UTF-16 appended to UTF-8": b"start\n" + ERROR.encode("utf-16"),
    "cut inside words": "\n".join(cut(ERROR, 7)),
    "in a box": "".join(f"│ {line:<20} │\n" for line in textwrap.wrap(ERROR, 20)),
    "GitHub": prefixed("2026-03-01T10:00:00.1234567Z "),
    "gh run view": prefixed("gpu test\tRun pytest\t2026-03-01T10:00:00.1234567Z "),
    "Jenkins": prefixed("[2026-03-01T10:00:00.123Z] "),
    "Kubernetes": prefixed("2026-03-01T10:00:00.123456789+01:00 stderr F "),
    "Compose and torchrun": prefixed("trainer-1  | [rank0]: "),
    "BuildKit": prefixed("#12 3.456 "),
    "syslog": prefixed("Mar  1 10:00:00 node train[77]: "),
    "binary noise": NOISE + ERROR.encode() + NOISE,
    "noise that starts like UTF-16": b"\xff\xfe" + NOISE + ERROR.encode(),
    "no newline": "x" * BLOCK * 2 + ERROR + " y" * BLOCK,
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_a_log_does_not_matter(form):
    (finding,) = findings(FORMS[form])
    assert finding.message.endswith("It was built for 9.19.0 and loaded 9.1.0.")
    assert "cuDNN" in finding.details["line"]
    assert len(finding.details["line"]) < 500


def test_noise_alone_gives_nothing():
    assert codes(NOISE) == []


@pytest.mark.parametrize("shift", [-8200, -7170, -2100, -2048, -60, -1, 0, 30])
def test_a_line_is_seen_whole_across_the_edge_of_a_window(shift):
    before = training(6000)[: BLOCK + shift] + "\n"
    (finding,) = findings(f"{before}{ERROR}\n{training(500)}")
    assert finding.details == {"line": " ".join(ERROR.split()), "line_number": before.count("\n") + 1}
    harmless = (
        "Could not load dynamic library 'libnvinfer.so.7'; dlerror: libcublas.so.11: cannot open shared object file"
    )
    assert codes(f"{before}{harmless}\n{training(500)}") == []


class Repeated:
    def __init__(self, piece, blocks):
        self.blocks = iter([(piece * BLOCK)[:BLOCK]] * blocks + [b"\n" + ERROR.encode()])

    def read(self, size):
        return next(self.blocks, b"")


@pytest.mark.parametrize("piece", [b"loss 0.1 ", b"step 1 loss 0.1 cuda:0 and so on\n"])
def test_memory_does_not_grow_with_the_log(piece):
    def peak(blocks):
        log = Repeated(piece, blocks)
        tracemalloc.start()
        try:
            assert [finding.code for finding in explain(log)] == ["cudnn-mismatch"]
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak(3)
    assert peak(15) < small + BLOCK


@pytest.mark.parametrize(
    "warning",
    [
        "Could not load dynamic library 'libnvinfer.so.7'; dlerror: libcublas.so.11: cannot open shared object file",
        "UserWarning: Failed to load image Python extension: libtorch_cuda_cu.so: cannot open shared object file",
        "Allocator ran out of memory trying to allocate 2.05GiB. The caller indicates that this is not a failure",
    ],
)
@pytest.mark.parametrize("width", [60, 70, 80])
def test_a_harmless_warning_wrapped_once_stays_harmless(warning, width):
    assert codes(textwrap.fill(warning, width)) == []


def test_the_next_message_does_not_make_the_longest_line_harmless():
    log = "ImportError: /opt/lib/libcublas.so.11: cannot open shared object file\nOSError: undefined symbol: f"
    assert codes(log) == ["cuda-library-missing"]
