"""`init`, and the JSON Schema that it puts beside the matrix."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from generator.core.platform import ARCHES
from generator.matrix import axes, keys
from generator.matrix.spec import FRAMEWORKS

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "generator/matrix/starter/images.schema.json").read_text())
PAGE = (ROOT / "docs/images-yaml.md").read_text()


def test_the_starter_works(folder, cli, load):
    assert cli("init", cwd=folder).returncode == 0
    rows = json.loads(cli("list", "--json", cwd=folder).stdout)
    assert [(row["framework"], row["cuda"] == "none", row["python"]) for row in rows] == [
        ("onnxruntime", True, "3.12"),
        ("pytorch", False, "3.12"),
    ]
    text = (folder / "images.yaml").read_text()
    schema = json.loads((folder / re.search(r"\$schema=(\S+)", text)[1]).read_text())
    uncommented = re.sub(r"(?m)^( *)# (?=[a-z]+: )", r"\1", text)
    jsonschema.validate(yaml.safe_load(uncommented), schema)
    assert len(load(uncommented)) == 3


def test_nothing_is_overwritten(folder, cli):
    (folder / "images.yaml").write_text("mine")
    result = cli("init", cwd=folder)
    assert result.returncode == 2 and "already exists" in result.stderr
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("images.yaml", "mine")]


def test_a_dangling_link_is_not_followed(folder, cli):
    (folder / "images.schema.json").symlink_to("../elsewhere")
    assert "Kept the existing images.schema.json" in cli("init", cwd=folder).stdout
    assert not (folder.parent / "elsewhere").exists()


def test_a_workflow_is_added_to_an_existing_project(folder, cli):
    (folder / "images.yaml").write_text("mine")
    result = cli("init", "--workflow", "--json", cwd=folder)
    assert {file["path"]: file["written"] for file in json.loads(result.stdout)["files"]} == {
        "images.yaml": False,
        "images.schema.json": True,
        ".github/workflows/publish.yml": True,
    }
    assert (folder / "images.yaml").read_text() == "mine"
    assert yaml.safe_load((folder / ".github/workflows/publish.yml").read_text())["jobs"]
    assert cli("init", "--workflow", cwd=folder).returncode == 2


def test_another_file_name(folder, cli):
    assert cli("-f", "new/gpu.yaml", "init", cwd=folder).returncode == 0
    assert sorted(path.name for path in (folder / "new").iterdir()) == ["gpu.yaml", "images.schema.json"]


def test_the_schema_has_the_loaders_keys_and_names():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    definitions = SCHEMA["definitions"]
    assert set(SCHEMA["properties"]) == set(keys.TOP)
    assert set(definitions["entry"]["properties"]) == set(keys.ENTRY)
    assert set(definitions["rule"]["properties"]) == set(keys.EXCLUDE)
    names = {
        "framework": [*FRAMEWORKS, *axes.FRAMEWORK_ALIASES, "PyTorch"],
        "arch": [*ARCHES, *axes.ARCH_ALIASES, "linux/amd64"],
        "cuda": [*axes.NO_CUDA_WORDS, 12.8, "13"],
    }
    jsonschema.validate({"images": [names]}, SCHEMA)
    jsonschema.validate(yaml.safe_load((ROOT / "images.yaml").read_text()), SCHEMA)


@pytest.mark.parametrize(
    "keys", ["framework: pytroch", "pyton: 3", "ssh: maybe", "arch: [ppc]", "indexes: [{name: a}]"]
)
def test_the_schema_refuses_what_the_loader_refuses(refusal, keys):
    text = f"defaults: {{framework: jax}}\nimages: [{{{keys}}}]"
    assert "images.yaml:2" in refusal(text)
    assert not jsonschema.Draft7Validator(SCHEMA).is_valid(yaml.safe_load(text))


@pytest.mark.parametrize("example", re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL), ids=lambda text: text[:20])
def test_the_manuals_examples_load(folder, load, certificate, capsys, example):
    (folder / "src").mkdir()
    for name in ("requirements.txt", "train.py", "settings.toml"):
        (folder / name).touch()
    (folder / "company-ca.pem").write_text(certificate[0])
    assert load(example) and not capsys.readouterr().err
    jsonschema.validate(yaml.safe_load(example), SCHEMA)


def test_the_manual_has_every_key():
    assert set(re.findall(r"(?m)^\| `(\w+)` \|", PAGE)) >= {*keys.ENTRY, *keys.TOP}
