"""The benchmark's figures, as the table of docs/performance.md."""

from collections import defaultdict
from math import isnan, nan

_UNITS = {"s": (1, "{:.0f} s"), "short": (1, "{:.2f} s"), "GB": (1e9, "{:.2f} GB"), "MB": (1e6, "{:.1f} MB")}


def render(figures: dict[str, float]) -> str:
    f = defaultdict(lambda: nan, figures)
    ours = f["build ours"] + f["test ours"] + f["publish ours"]
    our_others = f["build others ours"] + f["test others ours"] + f["publish others ours"]
    peer, peer_others = f["build uv"] + f["publish peer"], f["build others uv"] + f["publish others peer"]
    family = {who: f[f"build {who}"] + f[f"build others {who}"] for who in ("ours", "uv")}
    same = f"{f['same package layers']:.0f} of {f['package layers']:.0f}"
    rows = [
        _ratio("PyTorch from its lock to tested and published; the peer builds and pushes", ours, peer, "s"),
        _ratio("The family, the same", ours + our_others, peer + peer_others, "s"),
        _ratio("Cold build, PyTorch", f["build ours"], f["build uv"], "s"),
        _ratio("Its floor: `docker load` of the finished image", f["docker load"], f["build uv"], "s"),
        _ratio("Cold build, PyTorch, with `--builder sdk`", f["build sdk"], f["build uv"], "s"),
        _ratio("Cold build, the family", family["ours"], family["uv"], "s"),
        _ratio("Publish PyTorch", f["publish ours"], f["publish peer"], "s"),
        _ratio("The same, against `docker push` of our own image", f["publish ours"], f["docker push ours"], "s"),
        _ratio("Publish PyTorch with zstd", f["publish zstd"], f["publish peer"], "s"),
        _ratio("The `static` level after a build, against `docker save`", f["static"], f["docker save"], "s"),
        _ratio("The family in the registry", f["stored ours"], f["stored peer"], "GB"),
        _ratio("Pull JAX beside PyTorch", f["jax bytes ours"], f["jax bytes peer"], "GB"),
        _ratio("Cold pull to first convolution", f["pull gzip"], f["pull peer"], "s"),
        _ratio("The same with zstd", f["pull zstd"], f["pull peer"], "s"),
        _figure("Largest layer, compressed", f["largest layer"], "GB"),
        _figure("Build with nothing changed, no network", f["unchanged"], "short"),
        _figure("Add one small package: lock, build, audit and push", f["add package"], "s"),
        _figure("Add one small package: bytes pushed", f["add package bytes"], "MB"),
        _figure("A changed base: build and push", f["refresh"], "s"),
        _figure("A changed base: package bytes downloaded", f["refresh downloaded"], "MB"),
        _figure("A changed base: package bytes compressed and uploaded", f["refresh uploaded"], "MB"),
        _row("Package layers with the same digest on both image stores", f["same package layers"], same),
        *(_scale(f, name) for name in ("list", "check", "render")),
        _figure("The tool's memory in these runs", f["memory any"] * 1e6, "MB"),
    ]
    lines = ["| Measure | Result |", "|---|---|", *rows]
    return "\n".join(lines).replace("`render`", "`render --check`")


def _scale(figures: dict[str, float], command: str) -> str:
    few, many = figures[f"{command} 200"], figures[f"{command} 2000"]
    return _row(f"`{command}` of 200 and of 2,000 images", few + many, f"{few:.2f} s and {many:.2f} s")


def _shown(value: float, unit: str) -> str:
    divisor, form = _UNITS[unit]
    return form.format(value / divisor)


def _ratio(measure: str, ours: float, theirs: float, unit: str) -> str:
    return _row(measure, ours / theirs, f"{ours / theirs:.2f} ({_shown(ours, unit)} against {_shown(theirs, unit)})")


def _figure(measure: str, value: float, unit: str) -> str:
    return _row(measure, value, _shown(value, unit))


def _row(measure: str, value: float, result: str) -> str:
    return f"| {measure} | {'not run' if isnan(value) else result} |"
