"""What the tests showed of one exact image."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from filelock import FileLock
from pydantic import AfterValidator, BeforeValidator

from generator.core.errors import InputError
from generator.core.files import TEMPORARY_SUFFIX, state_dir, write_atomically
from generator.core.findings import Finding, has_error
from generator.core.formats import read_stored
from generator.core.waivers import waived
from generator.verify.terms import Terms, fingerprint, latest, now

SCHEMA = 2
#: Of evidence in a registry, whatever its schema. An older release must see it, to say that it cannot read it.
MEDIA_TYPE = "application/vnd.gpu-images.evidence.v1+json"
#: The release of the probes. Raise it when they prove more than before.
PROBES = 2
LEVELS = ("static", "cpu", "old-cpu", "gpu")
Status = Literal["passed", "failed", "not-run", "not-applicable"]

#: The checks of a probe that compute a convolution and compare it with the reference.
_CONVOLUTIONS = ("forward float32", "forward float16", "Nx convolution through EXLA")


def _with_details(finding: Any) -> Any:
    """A stored finding has its details beside its other members."""
    if not isinstance(finding, dict):
        return finding
    own = ("code", "severity", "message", "remedy")
    return finding | {"details": {key: value for key, value in finding.items() if key not in own}}


def _with_cpus(measured: Mapping[str, Any]) -> Mapping[str, Any]:
    if not isinstance(measured.get("cpus", {}), dict):
        raise ValueError("cpus is no object")
    return measured


@dataclass(frozen=True)
class LevelResult:
    status: Status
    #: Why it did not run, does not apply, or passed without a convolution.
    reason: str = ""
    findings: tuple[Annotated[Finding, BeforeValidator(_with_details)], ...] = ()
    #: What the probe measured: device, driver, versions, paths, times.
    facts: Mapping[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    at: str = field(default_factory=now)
    #: The entry's checks that ran: the fingerprint of each, by name.
    checks: Mapping[str, str] = field(default_factory=dict)
    #: The release of the probes. Schema 1 does not say, and had the first.
    probes: int = 1

    @property
    def ran(self) -> bool:
        return self.status in ("passed", "failed")

    @property
    def convolved(self) -> bool:
        """A convolution ran, with the right result."""
        checks = self.facts.get("checks")
        return isinstance(checks, list) and any(name in checks for name in _CONVOLUTIONS)

    @property
    def passed_without_convolution(self) -> bool:
        """Its probe passed on its other checks alone."""
        return self.status == "passed" and "checks" in self.facts and not self.convolved

    def describe(self) -> str:
        """Gives its findings as text, each with what the probe printed."""
        parts = []
        for each in self.findings:
            parts += [f"{each.severity} [{each.code}] {each.message}", each.remedy, each.details.get("output")]
        return "\n".join(str(part) for part in parts if part)

    def with_findings(self, findings: Sequence[Finding]) -> "LevelResult":
        """Adds findings. An error among them fails the level."""
        status = "failed" if has_error(findings) else self.status
        return replace(self, status=status, findings=(*self.findings, *findings))

    def joined(self, part: "LevelResult") -> "LevelResult":
        """Adds a further part of the same level. A failure of either counts first, and then one that did not run."""
        worst = min(self, part, key=lambda each: ("failed", "not-run", "passed").index(each.status))
        facts = {
            **self.facts,
            "checks": [*self.facts.get("checks", ()), *part.facts.get("checks", ())],
            "not_run": {**self.facts.get("not_run", {}), **part.facts.get("not_run", {})},
        }
        findings, checks = (*self.findings, *part.findings), {**self.checks, **part.checks}
        return LevelResult(worst.status, worst.reason, findings, facts, self.seconds + part.seconds, checks=checks)

    def waiving(self, terms: Terms) -> "LevelResult":
        """Judges the findings anew, under these waivers and no others."""
        findings = tuple(waived(self.findings, terms.waivers))
        if findings == self.findings or not self.ran:
            return self
        return replace(self, status="failed" if has_error(findings) else "passed", findings=findings)

    def to_json(self) -> dict[str, Any]:
        findings = [finding.to_json() for finding in self.findings]
        return vars(self) | {"findings": findings, "facts": dict(self.facts), "seconds": round(self.seconds, 2)}


def without_convolution(levels: Mapping[str, LevelResult]) -> list[str]:
    """The levels whose probe passed on its other checks alone."""
    return [name for name in LEVELS if name in levels and levels[name].passed_without_convolution]


def convolution_findings(image: str, levels: Mapping[str, LevelResult]) -> list[Finding]:
    """A warning if no level has run a convolution, and yet nothing has failed."""
    names = without_convolution(levels)
    if not names or any(level.convolved or level.status == "failed" for level in levels.values()):
        return []
    message = f"No convolution has run in {image}: {' and '.join(names)} passed on other checks alone."
    return [Finding("no-convolution", "warning", message, "Test it on a GPU.", {"image": image, "level": names[0]})]


@dataclass(frozen=True)
class Evidence:
    key: str
    #: The name under which it was last tested.
    image: str
    levels: Mapping[str, LevelResult]
    #: What `audit` measured, and `cpus`: the latest status on each emulated CPU.
    measured: Annotated[Mapping[str, Any], AfterValidator(_with_cpus)] = field(default_factory=dict)
    terms: Terms = field(default_factory=Terms)
    #: The checksum of the folder that it was built from, if it was tested as an entry's image.
    source: str | None = None

    def standing(self, level: str) -> LevelResult:
        """What a level's result is worth under today's terms: a waiver may have gone, or a check have changed."""
        result = self.levels.get(level, LevelResult("not-run"))
        if result.status != "passed":
            return result
        result = result.waiving(self.terms)
        due = [each.name for each in self.terms.checks_at(level) if result.checks.get(each.name) != fingerprint(each)]
        if due and result.status == "passed":
            return replace(result, status="not-run", reason=f"These checks are new or changed: {', '.join(due)}.")
        return result

    @property
    def statuses(self) -> dict[str, Status]:
        return {level: self.standing(level).status for level in LEVELS}

    @property
    def warnings(self) -> list[Finding]:
        """The warnings of all levels, the waived errors among them. One that several levels gave comes once."""
        found: dict[tuple[str, str], Finding] = {}
        for level in LEVELS:
            for each in self.standing(level).findings:
                if each.severity == "warning":
                    about = each.details.get("package") if each.code == "import-failed" else None
                    found.setdefault((each.code, str(about or each.message)), each.about(level=level))
        return list(found.values())

    def blockers(self, *, allow_untested_gpu: bool = False) -> dict[str, Status]:
        """The levels that stand between the image and a tag."""
        return {
            level: status
            for level, status in self.statuses.items()
            if status == "failed" or (status == "not-run" and not (level == "gpu" and allow_untested_gpu))
        }

    def updated(self, other: "Evidence", *, by_clock: bool = True) -> "Evidence":
        """Merges both, keeping each level's newest result that ran. Without `by_clock`, `other` is the newer."""
        levels = dict(self.levels)
        for name, result in other.levels.items():
            kept = levels.get(name, result)
            is_newer = result.at >= kept.at or not by_clock
            if (result.ran and not kept.ran) or (result.ran == kept.ran and is_newer):
                levels[name] = result
        cpus = {**self.measured.get("cpus", {}), **other.measured.get("cpus", {})}
        terms = latest(other.terms, self.terms)
        measured = {**self.measured, **other.measured, "cpus": cpus}
        return replace(other, levels=levels, terms=terms, measured=measured, source=other.source or self.source)

    def to_json(self) -> dict[str, Any]:
        levels = {name: result.to_json() for name, result in self.levels.items()}
        members = {"levels": levels, "measured": {**self.measured}, "terms": asdict(self.terms)}
        return {"schema": SCHEMA, "key": self.key, "image": self.image, "source": self.source, **members}

    @classmethod
    def from_json(cls, data: Any) -> "Evidence":
        """Raises InputError for anything but evidence that this release reads."""
        return read_stored(cls, data, SCHEMA, "This evidence", "Run `test`.")


def _path(key: str) -> Path:
    return state_dir("evidence") / f"{key.removeprefix('sha256:')}.json"


def load(key: str) -> Evidence | None:
    """Reads the image's local evidence. A file that is damaged, or is about another image, proves nothing."""
    try:
        evidence = Evidence.from_json(json.loads(_path(key).read_bytes()))
    except (FileNotFoundError, ValueError, InputError):
        return None
    return evidence if evidence.key == key else None


def load_all() -> dict[Path, Evidence]:
    """Reads all local evidence, by its file, the oldest first."""
    paths = sorted(state_dir("evidence").glob("*.json"), key=lambda path: path.stat().st_mtime)
    return {path: found for path in paths if (found := load(f"sha256:{path.stem}"))}


def save(evidence: Evidence) -> Evidence:
    """Adds `evidence`, as the latest, to what is kept of its image, and returns the whole."""
    path = _path(evidence.key)
    with FileLock(path.with_name(".lock")):
        for leftover in path.parent.glob(f".*{TEMPORARY_SUFFIX}"):  # Writers hold the lock, so a killed one left it.
            leftover.unlink()
        whole = (load(evidence.key) or evidence).updated(evidence, by_clock=False)
        write_atomically(path, json.dumps(whole.to_json(), indent=2) + "\n")
    return whole


def declare(key: str, image: str, terms: Terms) -> None:
    """Holds an image's evidence to the terms that its entry has now."""
    kept = load(key)
    if terms != Terms() or (kept and kept.terms != terms):
        save(Evidence(key, kept.image if kept else image, {}, terms=terms))


def statuses_of(evidence: Evidence | None) -> dict[str, Status]:
    return evidence.statuses if evidence else dict.fromkeys(LEVELS, "not-run")
