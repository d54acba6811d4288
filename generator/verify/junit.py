"""Results as JUnit XML: a suite per image, a case per level."""

import json
import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from generator.core.progress import printable
from generator.verify.evidence import LevelResult
from generator.verify.model import Result

_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(results: Sequence[Result]) -> str:
    root = Element("testsuites", name="gpu-images")
    for result in results:
        suite = SubElement(root, "testsuite", name=result.image)
        for name, level in result.levels.items():
            _fill(SubElement(suite, "testcase", classname=result.image, name=name, time=f"{level.seconds:.2f}"), level)
    for element in (root, *root):
        element.attrib |= {count: str(len(element.findall(f".//{tag}"))) for count, tag in _COUNTS.items()}
    indent(root)
    text = tostring(root, encoding="unicode")
    return '<?xml version="1.0" encoding="utf-8"?>\n' + re.sub("[\ufffe\uffff]", "", printable(text)) + "\n"


def _fill(case: Element, level: LevelResult) -> None:
    if level.passed_without_convolution:
        SubElement(SubElement(case, "properties"), "property", name="without_convolution", value=level.reason)
    errors = [finding for finding in level.findings if finding.severity == "error"]
    if errors:
        tag = "failure" if level.status == "failed" else "error"
        SubElement(case, tag, type=errors[0].code, message=errors[0].message).text = level.describe()
    elif not level.ran:
        SubElement(case, "skipped", message=f"{level.status}: {level.reason}")
    if level.facts:
        SubElement(case, "system-out").text = json.dumps(dict(level.facts), indent=2)
