"""The benchmark's figures, as the table of docs/performance.md."""

from collections import defaultdict
from math import isnan, nan

_UNITS = {"s": (1, "{:.0f} s"), "short": (1, "{:.2f} s"), "GB": (1e9, "{:.2f} GB"), "MB": (1e6, "{:.1f} MB")}


def render(figures: dict[str, float]) -> str:
    f = defaultdict(lambda: nan, figures)
    family = {who: f[f"build {who}"] + f[f"others {who}"] for who in ("ours", "layers", "pip", "uv")}
    same = f["same bytes"]
    to_registry = f["build layers"] + f["test layers"] + f["publish layers"]
    uv_to_registry = f["build uv"] + f["publish peer"]
    rows = [
        _ratio("Cold build, PyTorch, against pip", f["build ours"], f["build pip"], "s"),
        _ratio("The same with buildx, against uv", f["build buildx"], f["build uv"], "s"),
        _ratio("Cold build, the family, against pip", family["ours"], family["pip"], "s"),
        _ratio("Cold build, the family, against uv", family["ours"], family["uv"], "s"),
        _ratio("Publish PyTorch, gzip", f["publish gzip"], f["publish peer"], "s"),
        _ratio("Publish PyTorch, zstd", f["publish zstd"], f["publish peer"], "s"),
        _ratio("The family in the registry", f["stored ours"], f["stored peer"], "GB"),
        _ratio("Pull JAX beside PyTorch, classic store", f["jax bytes classic"], f["jax bytes peer"], "GB"),
        _ratio("Pull JAX beside PyTorch, containerd", f["jax bytes containerd"], f["jax bytes peer"], "GB"),
        _ratio("Cold pull to first conv, gzip", f["pull gzip"], f["pull peer"], "s"),
        _ratio("Cold pull to first conv, zstd", f["pull zstd"], f["pull peer"], "s"),
        _figure("Largest layer, compressed", f["largest layer"], "GB"),
        _figure("Build with nothing changed, no network", f["unchanged"], "short"),
        _figure("Add one small package: lock and build", f["add package"], "s"),
        _figure("Add one small package: push", f["add package bytes"], "MB"),
        _row("Bytes that two cold builds share", same, f"{same:.1%}"),
        *(_figure(f"`{name}`, 200 images", f[f"{name} 200"], "short") for name in ("list", "check", "render")),
        *(_figure(f"`{name}`, 2,000 images", f[f"{name} 2000"], "short") for name in ("list", "check", "render")),
        _figure("The generator's memory, any command", f["memory"] * 1e6, "MB"),
        _ratio("Layers: cold build, PyTorch, against uv", f["build layers"], f["build uv"], "s"),
        _ratio("Layers: cold build, the family, against uv", family["layers"], family["uv"], "s"),
        _ratio("Layers: publish PyTorch", f["publish layers"], f["publish peer"], "s"),
        _ratio("Layers: PyTorch from lock to tested and published, against uv", to_registry, uv_to_registry, "s"),
        _ratio("Layers: the family in the registry", f["stored layers"], f["stored peer"], "GB"),
        _ratio("Layers: cold pull to first conv", f["pull layers"], f["pull peer"], "s"),
        _figure("Layers: `audit` after a build", f["static layers"], "s"),
        _figure("Layers: add one small package, audit and push", f["add package layers"], "s"),
        _figure("Layers: the generator's memory", f["memory layers"] * 1e6, "MB"),
    ]
    lines = ["| Measure | Result |", "|---|---|", *rows]
    return "\n".join(lines).replace("`render`", "`render --check`")


def _shown(value: float, unit: str) -> str:
    divisor, form = _UNITS[unit]
    return form.format(value / divisor)


def _ratio(measure: str, ours: float, theirs: float, unit: str) -> str:
    return _row(measure, ours / theirs, f"{ours / theirs:.2f} ({_shown(ours, unit)} against {_shown(theirs, unit)})")


def _figure(measure: str, value: float, unit: str) -> str:
    return _row(measure, value, _shown(value, unit))


def _row(measure: str, value: float, result: str) -> str:
    return f"| {measure} | {'not run' if isnan(value) else result} |"
