import re
from pathlib import Path

from generator.audit import rules
from generator.core.findings import codes
from generator.core.tables import table

CASES = table(rules.__file__, "messages")


def test_every_case_has_a_code_that_the_registry_gives_to_the_audit():
    assert not [name for name, row in CASES.items() if "audit" not in codes()[row["code"]]["commands"]]


def test_every_case_that_a_rule_names_has_its_words():
    source = "".join(path.read_text() for path in Path(rules.__file__).parent.glob("*.py"))
    assert set() < set(re.findall(r'\bfinding\("(\w+)"', source)) <= CASES.keys()
