"""The phrases that symptoms are written in.

A phrase is literal text in which case, white space and quotes do not count, with:

    <a|b>     either wording; one may be empty, and `@name` is all those of a shared list
    * ** ***  a gap of up to 60, 300 or 600 characters
    {name}    one of the values below, which a symptom's message can quote; `{built:cudnn}` gives it another name
    ^  $      as its first or last character: the start or the end of a line
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from generator.cuda.cudnn import decode_cudnn
from generator.cuda.libraries import LIBRARIES
from generator.cuda.releases import cuda_release
from generator.diagnose.logs import Window, squash

#: As squashed text has them: in lower case, and without the ends of their names. cuDNN has wordings of its own.
_CUDA_LIBRARIES = "|".join(
    re.sub(r"\W.*", "", library.files).lower() for library in LIBRARIES if library.files and library.wheel != "cudnn"
)
_SUFFIX = r"(?:\.so(?:\.\d{1,3}){0,4}|\.dll|(?:\.\d{1,2}){0,2}\.dylib)"
# What may stand around the name of a thing: "the NVIDIA cuDNN v8 shared library was".
_A = r"(?:the|any|an?|required|suitable|valid|compatible|usable|supported|nvidia|dynamic|shared|cuda|library|module|:)"
_IS = (
    r"(?:v?\d[\d.]{0,8}|shared|dynamic|librar(?:y|ies)|libs?|headers?|files?|binary|executable|compiler|installation"
    r"|is|was|are|were|could|can|:){0,5}"
)
#: What each value looks like in squashed text, where a number can run into the next line's, and how it is shown.
_VALUES: dict[str, tuple[str, Callable[[str], str]]] = {
    "number": (r"\d{1,12}", str),
    "gigabytes": (r"\d{10,12}", str),
    "version": (r"\d{1,3}(?:\.\d{1,3}){1,3}", str),
    "tuple": (r"\(\d{1,2},\d{1,2},\d{1,3}\)", lambda text: text.strip("()").replace(",", ".")),
    "cudnn": (r"9\d{4}|[4-9]\d{3}", lambda text: f"{decode_cudnn(int(text))} ({text})"),
    "cuda": (r"1\d{4}|[6-9]\d{3}", lambda text: f"{cuda_release(int(text))} ({text})"),
    "sm": (r"(?:sm|compute)_(?:1[0-2]\d|[1-9]\d)[af]?", str),
    "sms": (
        r"(?:(?:sm|compute)_(?:1[0-2]\d|[2-9]\d)[af]?,?){1,30}",
        lambda text: re.sub(r",?(?<!^)(?=sm|co)", " ", text),
    ),
    "size": (r"[\d.]{1,20}(?:[kmgt]i?b|bytes)", lambda text: re.sub(r"(?<=\d)(?=[A-Za-z])", " ", text)),
    "word": (r"[\w.+-]{1,40}?", str),
    "cudnn_file": (rf"(?:lib)?cudnn\w{{0,40}}?{_SUFFIX}", str),
    "cuda_file": (rf"(?:lib)?(?:{_CUDA_LIBRARIES})[\w-]{{0,24}}?{_SUFFIX}", str),
    "driver_file": (r"libcuda\.so(?:\.1)?|libnvidia-ml\.so(?:\.1)?|nvcuda\.dll|nvml\.dll", str),
    "driver_part": (r"lib(?:cuda|cudadebugger|nvcuvid|nvoptix|nvidia-[\w-]{1,24}|\w{1,12}_nvidia)\.so\.\d{3}\.\d", str),
    "cuda_header": (
        rf"(?:(?:cuda|cublas|cusolver|{_CUDA_LIBRARIES}|cooperative_groups|vector_types|device_launch_parameters)"
        r"(?:lt|dn|sp|xt|_(?:runtime|api|v2|fp\d{1,2}|bf16|kernel|profiler)){0,2}\.h"
        r"|(?:crt|thrust|cub|nvtx3)/[\w/]{1,40}\.(?:h|cuh|hpp)|nv/target|cuda/std/\w{1,20})",
        str,
    ),
    "runtime_call": (
        r"cuda(?:malloc|free|mem|get|set|graph|stream|event|device|func|launch|host|ipc|occupancy|thread|user)\w{0,40}",
        str,
    ),
    "driver_call": (
        r"cu(?:mem|ctx|device|stream|module|launch|func|graph|event|link|get|occupancy|kernel|library|multicast)"
        r"\w{0,40}",
        str,
    ),
    "cudnn_api": (r"cudnn\w{3,70}?", str),
    "on_gpu": (
        r"(?:(?<!use)(?<!no)_(?:cuda|gpu|cudnn)(?!_(?:dnn|blas|fft|executor|driver))|(?:cuda|gpu)_?(?:out|res|tensor|val|pred|test)"
        r"|test_?(?:cuda|gpu)|device=cuda|\.cuda[(.]|cudaexecutionprovider|cupy|gpudevice|(?:cpu|gpu)(?:vs\.?|and)[cg]pu)",
        str,
    ),
    "crash": (
        r"(?:segmentationfault|aborted\(coredumped|doublefreeorcorruption|free\(\):(?:invalid|doublefree)"
        r"|corrupted(?:double-linked|size)|munmap_chunk|malloc_consolidate|terminatecalled|purevirtualmethod)",
        str,
    ),
    "program": (
        r"(?:/(?:usr/|opt/conda/)?(?:local/)?bin/)?(?:bash|zsh|python[\d.]{0,4}|nvidia-smi|nvcc|jupyter|torchrun)"
        r"(?![_/]|\.\w)|(?:/usr)?/bin/sh",
        str,
    ),
    "the": (rf"{_A}{{0,4}}(?:lib)?", str),
    "at": (rf"{_A}{{0,5}}(?:[\w.:/-]{{0,120}}/)?", str),
    "cudnn_name": (rf"cudnn{_IS}", str),
    "cuda_name": (
        rf"(?:(?:{_CUDA_LIBRARIES})(?:lt)?|libdevice|ptxas|nvcc|nvlink"
        rf"|cuda(?:runtime|toolkit|installation|librar(?:y|ies)|headers|root|path|compiler)){_IS}",
        str,
    ),
    "gpu_name": (
        r"(?:gpus?(?:devices?)?|(?:cuda|nvidia)-?(?:capable|enabled|compatible)?(?:gpus?|devices?|drivers?))"
        r"(?:is|was|are|were|could|can)?",
        str,
    ),
    "is_there": (
        r"(?:s|-|cuda|gpu|capable|enabled|compatible|device|driver|is|was|are|were|couldbe){0,7}"
        r"(?:found|detected|available|present|visible)",
        str,
    ),
    "is": (r"(?:[:=(#\[]|code|status|with|error|err|no\.){0,5}", str),
    "end": (r"(?![\d.]?\d|x[\da-f])", str),
    "for_good": (r"(?!.{0,500}threadisunstuck)", str),
    "abi": (r"glibcxx|glibc|cxxabi|gcc", str),
}
_TOKENS = re.compile(r"(\*{1,3}|\{\w+(?::\w+)?\})")
_CHOICES = re.compile(r"<([^<>]*\|[^<>]*|@\w+)>")
_GAPS = {"*": ".{0,60}?", "**": ".{0,300}?", "***": ".{0,600}?"}
#: How far a match can reach from its anchor.
_NEAR = 700


@dataclass(frozen=True)
class Phrase:
    """One wording, with no choices left in it."""

    text: str

    @cached_property
    def _parts(self) -> list[str]:
        """Literals and tokens by turns."""
        parts = _TOKENS.split(self.text.removeprefix("^").removesuffix("$"))
        return [part if index % 2 else squash(part.encode()).decode().lower() for index, part in enumerate(parts)]

    @cached_property
    def anchor(self) -> bytes:
        """What every match holds."""
        # Not from `_parts`: every phrase needs its anchor at start-up, and few ever need the rest.
        literals = _TOKENS.split(self.text.removeprefix("^").removesuffix("$"))[::2]
        return max([squash(literal.encode()) for literal in literals], key=len).lower()

    @cached_property
    def kinds(self) -> dict[str, str]:
        """The kind of each value, by its name."""
        values = (token.strip("{}").split(":") for token in self._parts[1::2] if token not in _GAPS)
        return {value[0]: value[-1] for value in values}

    @cached_property
    def regex(self) -> re.Pattern[bytes]:
        def source(token: str) -> str:
            name = token.strip("{}").partition(":")[0]
            return _GAPS.get(token) or f"(?P<{name}>{_VALUES[self.kinds[name]][0]})"

        parts = (source(part) if index % 2 else re.escape(part) for index, part in enumerate(self._parts))
        return re.compile("".join(parts).encode())

    def within(self, text: bytes) -> bool:
        return self.anchor in text and self.regex.search(text) is not None

    def matches(self, window: Window) -> Iterator[re.Match[bytes]]:
        for start, stop in _near(self.anchor, window.squashed):
            for match in self.regex.finditer(window.squashed, max(start, window.start), stop):
                if match.start() >= window.stop:
                    return
                left, right = window.bounds(*match.span())
                if (left == match.start() or self.text[0] != "^") and (right == match.end() or self.text[-1] != "$"):
                    yield match

    def values(self, window: Window, match: re.Match[bytes]) -> dict[str, str]:
        """What a match quotes, decoded."""
        spelt = {name: window.cased[slice(*match.span(name))].decode() for name in self.kinds}
        return {name: _VALUES[kind][1](spelt[name]) for name, kind in self.kinds.items()}


def _near(anchor: bytes, text: bytes) -> Iterator[tuple[int, int]]:
    """The stretches of text around the anchor, joined where they would overlap."""
    first = text.find(anchor)
    while first >= 0:
        last = first
        while (later := text.rfind(anchor, last + 1, last + 2 * _NEAR)) >= 0:
            last = later
        yield max(0, first - _NEAR), last + _NEAR
        first = text.find(anchor, last + 1)


def expand(texts: Iterable[str], words: Mapping[str, list[str]]) -> tuple[Phrase, ...]:
    """Every wording that the choices in `texts` allow."""

    def choices(text: str) -> list[str]:
        return [word for one in text.split("|") for word in (words[one[1:]] if one.startswith("@") else [one])]

    return tuple(
        Phrase("".join(parts).strip())
        for text in texts
        for parts in product(
            *(choices(part) if index % 2 else [part] for index, part in enumerate(_CHOICES.split(text)))
        )
    )
