"""What `init --from` learns from a project's code: its own package, what it imports and starts, and its service."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from generator.codebase.tree import Codebase
from generator.core.errors import InputError
from generator.project.matrix_file import load_matrix
from generator.starter import start_project
from tests.support.source_packages import write_tree

HELLO = '[project]\nname = "hello"\nversion = "1"\ndependencies = ["onnxruntime"]\nscripts = {hello = "hello:main"}\n'
SERVED = HELLO.replace('"onnxruntime"', '"onnxruntime", "fastapi", "uvicorn"').replace("hello:main", "hello.app:main")


@pytest.fixture
def entry(folder):
    def started(files):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        start_project(Path("images.yaml"), source=Path("."))
        load_matrix(Path("images.yaml"))
        return yaml.safe_load(written())["images"][0]

    return started


def written():
    return Path("images.yaml").read_text()


def test_a_package_is_installed_in_place(entry):
    assert entry({"pyproject.toml": HELLO, "src/hello/__init__.py": "def main(): pass"})["packages"] == ["-e ."]


@pytest.mark.parametrize(
    "more", ["", "[build-system]\nrequires = []", 'scripts.a = "main:a"\n[tool.uv]\npackage = false']
)
def test_an_application_with_nothing_to_install_is_only_copied(entry, more):
    found = entry({"pyproject.toml": f'[project]\nname = "a"\ndependencies = ["jax"]\n{more}', "main.py": "import jax"})
    assert "packages" not in found and found["copy"] == ["."]


def test_what_the_code_imports_and_no_file_lists_is_added(entry):
    files = {
        "requirements.txt": "torch\nPyYAML",
        "train.py": "import torch, torchvision, yaml, os\nfrom lib import data",
    }
    assert entry(files | {"lib/data.py": "\nimport cv2"})["packages"] == ["torchvision", "opencv-python-headless"]
    assert "# train.py:1 imports torchvision" in written() and "# lib/data.py:2 imports cv2" in written()


def test_optional_imports_tests_and_examples_do_not_count(entry):
    optional = """
try:
    import wandb
except ImportError:
    wandb = None
if TYPE_CHECKING:
    import pandas
def plot():
    import matplotlib
try:
    import scipy
except ImportError:
    raise SystemExit("Install scipy")
def train():
    import einops
def main():
    train()
import helper
"""
    files = {"requirements.txt": "torch", "train.py": optional, "helper/__init__.py": "def main():\n import rich"}
    others = dict.fromkeys(("tests/a.py", "docs/conf.py", "examples/a.py", "test_a.py", ".venv/a.py"), "import timm")
    assert entry(files | others)["packages"] == ["scipy", "einops"]


def test_a_package_s_name_is_never_guessed(entry, capsys):
    assert "packages" not in entry({"requirements.txt": "torch", "train.py": "import acme_internal"})
    assert "- acme_internal  # train.py:1 imports acme_internal. Name its package" in written()
    assert "acme_internal" in capsys.readouterr().err


def test_the_readme_s_first_command_counts_wherever_it_lies(entry):
    readme = "```\ncd demo/\n$ CUDA_VISIBLE_DEVICES=0 python -u run.py --fast\npython examples/other.py\n```"
    files = {"demo/run.py": "import util", "demo/util.py": "import tqdm", "examples/other.py": "import timm"}
    assert entry(files | {"README.md": readme, "requirements.txt": "torch"})["packages"] == ["tqdm"]


@pytest.mark.parametrize(
    ("guide", "main"), [("accelerate launch --cpu train.py --fast", ["train.py"]), ("Prose.", ["old.py", "train.py"])]
)
def test_of_many_scripts_those_that_the_linked_guides_run_are_put_forward(tmp_path, guide, main):
    files = {"README.md": "* [Training](./docs/train.md#start), [gone](docs/no.md)", "docs/train.md": guide}
    write_tree(tmp_path, files | {"train.py": "", "old.py": ""})
    assert [start.title for start in Codebase(tmp_path).starts() if start.is_main] == main


def test_no_code_of_the_project_runs(entry, folder):
    trap = "open('ran', 'w')\nimport tqdm\n"
    entry({"setup.py": trap, "train.py": trap, "sitecustomize.py": trap, "broken.py": "def broken(:"})
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("line", "apt"),
    [
        ('subprocess.run(["ffmpeg", "-version"])', ["ffmpeg"]),
        ('command = f"sox {a} b.wav"; os.system(command)', ["sox"]),
        ('our_own_run(f"ffprobe -i {a}")', ["ffmpeg"]),
        ('subprocess.check_output("git rev-parse HEAD".split())', ["git"]),
        ('subprocess.run([sys.executable, "git"]); print("make it so")', None),
        ('if windows: os.system("git pull")', None),
        ('if os.name == "nt" and update: os.system("git pull")', None),
        ('if sys.platform.startswith("win") or platform.system() == "Darwin": os.system("git pull")', None),
        ('if not is_macos(): os.system("sox a b")\n    else: os.system("git pull")', ["sox"]),
        ('if sys.platform != "win32": os.system("sox a b")\n    else: os.system("git pull")', ["sox"]),
        ('if sys.platform in ("darwin", "linux"): os.system("git pull")', ["git"]),
        ('if windows or update: os.system("git pull")', ["git"]),
        ('if outcome == "win": os.system("git pull")', ["git"]),
    ],
)
def test_programs_that_the_code_starts(entry, line, apt):
    assert entry({"pyproject.toml": HELLO, "src/hello/__init__.py": f"def main():\n    {line}"}).get("apt") == apt


def test_the_extras_that_the_commands_need(entry):
    extras = 'cpu = ["onnxruntime"]\ngpu = ["onnxruntime-gpu"]\ncli = ["click"]\n'
    extras += 'plot = ["rich"]\nall = ["hello[gpu,cli,plot]"]'
    project = HELLO.replace('["onnxruntime"]', '["tqdm"]') + f"[project.optional-dependencies]\n{extras}"
    found = entry({"pyproject.toml": project, "hello/__init__.py": "import click, onnxruntime"})
    assert (sorted(found["extras"]), found["framework"], found.get("cuda")) == (["cli", "gpu"], "onnxruntime", None)


@pytest.mark.parametrize(
    ("imports", "framework", "cuda"),
    [("import torch.nn", "pytorch", None), ("def export():\n    import torch", "onnxruntime", "none")],
)
def test_a_framework_that_the_code_needs_goes_before_a_listed_onnxruntime(entry, imports, framework, cuda):
    found = entry({"pyproject.toml": HELLO, "hello/__init__.py": f"{imports}\ndef main(): pass"})
    assert (found["framework"], found.get("cuda"), found["packages"]) == (framework, cuda, ["-e ."])


def test_the_root_s_setup_py_goes_before_a_subfolder_s_list(entry):
    setup = (
        'NEEDS = ["torch", "hydra-core"]\nsetup(name="seg", install_requires=NEEDS, extras_require={"ui": ["rich"]})'
    )
    files = {"setup.py": setup, "pyproject.toml": "[build-system]", "evaltool/requirements.txt": "tqdm"}
    found = entry(files | {"seg/__init__.py": "import torch, hydra, rich"})
    assert (found["framework"], found["packages"], found.get("requirements")) == ("pytorch", ["-e .[ui]"], None)


@pytest.mark.parametrize(
    ("name", "text", "chosen"),
    [
        ("requirements_versions.txt", "torch\ntimm==0.6.7", "requirements_versions.txt"),
        ("requirements_web.txt", "gradio==4.0\ntimm==0.6.7", "requirements.txt"),
        ("requirements_macos.txt", "torch\ntimm==0.6.7", "requirements.txt"),
    ],
)
def test_the_pinned_list_goes_before_the_loose(entry, name, text, chosen):
    assert entry({"requirements.txt": "torch\ntimm", name: text})["requirements"] == [chosen]


def test_code_with_no_dependency_file(entry):
    found = entry({"train.py": "import torch, tqdm"})
    assert (found["framework"], found["packages"]) == ("pytorch", ["tqdm"])


def test_submodules_that_are_not_checked_out(entry, folder):
    (folder / "ext/knn").mkdir(parents=True)
    with pytest.raises(InputError) as caught:
        entry({"requirements.txt": "ext/knn", ".gitmodules": '[submodule "a"]\n\tpath = ext/knn\n'})
    assert "requirements.txt:1" in caught.value.message and "git submodule update" in caught.value.remedy


@pytest.mark.parametrize(
    ("arguments", "command", "port"),
    [
        ('host="0.0.0.0", port=int(os.getenv("PORT", "9000"))', ["hello"], 9000),
        ("port=9000", ["uvicorn", "hello.app:api", "--host", "0.0.0.0", "--port", "8000"], 8000),
    ],
)
def test_a_service_gets_its_command_port_and_health_check(entry, arguments, command, port):
    app = f'api = FastAPI()\n@api.get("/healthz")\ndef health(): pass\ndef main():\n    uvicorn.run(api, {arguments})'
    found = entry({"pyproject.toml": SERVED, "src/hello/__init__.py": "", "src/hello/app.py": app})
    assert (found["command"], found["ports"]) == (command, [port])
    assert f"http://127.0.0.1:{port}/healthz" in found["healthcheck"][2]


def test_a_service_gets_the_server_that_no_file_lists(entry):
    found = entry(
        {"requirements.txt": "onnxruntime\nflask", "app.py": "from flask import Flask\napp = Flask(__name__)"}
    )
    assert (found["packages"], found["command"][:2]) == (["gunicorn"], ["gunicorn", "app:app"])
    assert "8000" in found["healthcheck"][2]


def test_a_gradio_application_listens_beyond_its_container(entry):
    found = entry({"requirements.txt": "torch\ngradio", "app.py": "import gradio as gr\ngr.Interface().launch()"})
    assert (found["ports"], found["env"]) == ([7860], {"GRADIO_SERVER_NAME": "0.0.0.0"})


@pytest.mark.parametrize(("committed", "as_of"), [("2021-03-04T12:00:00Z", "2021-03-04"), (None, None)])
def test_an_old_checkout_is_held_to_its_day(entry, committed, as_of):
    subprocess.run(["git", "init", "-q"], check=True)
    commit = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-q", "--allow-empty", "-m", "a"]
    subprocess.run(commit, env=os.environ | ({"GIT_COMMITTER_DATE": committed} if committed else {}), check=True)
    assert entry({"requirements.txt": "torch"}).get("as_of") == as_of


@pytest.mark.parametrize(("name", "command"), [("app", ["gunicorn", "hello.app:app"]), ("dashboard", [])])
def test_an_application_in_a_package_counts_by_its_file_s_name(entry, name, command):
    files = {"pyproject.toml": HELLO.replace('"onnxruntime"', '"flask"'), "src/hello/__init__.py": ""}
    assert entry(files | {f"src/hello/{name}.py": "app = Flask(__name__)"}).get("command", [])[:2] == command


@pytest.mark.parametrize(("rule", "is_written"), [("*.json", True), ("*.csv", False), ("dockerfiles", False)])
def test_a_rule_for_data_files_does_not_keep_the_locks_out_of_git(entry, rule, is_written):
    subprocess.run(["git", "init", "--quiet"], check=True)
    entry({".gitignore": rule, "train.py": "import torch"})
    assert Path("dockerfiles/.gitignore").exists() == is_written
    asked = subprocess.run(["git", "check-ignore", "--quiet", "dockerfiles/a/lock.json"], check=False)
    assert (asked.returncode == 0) == (rule == "dockerfiles")
