"""The day that `dependency-too-new` gives, against the real index, whose past does not change."""

import sys

from generator.core.findings import Finding
from generator.matrix.spec import Check
from generator.smoke.bundle import StepOutput
from generator.smoke.checks import judge_check
from generator.smoke.too_new import blame_later_release
from generator.smoke.workload import Workload

#: Werkzeug 1.0, of 2020-02-06, dropped werkzeug.contrib. Its release 0.16.1 came out on 2020-01-27.
LOST_MODULE = "ModuleNotFoundError: No module named 'werkzeug.contrib'"
LOST_NAME = "ImportError: cannot import name 'secure_filename' from 'werkzeug'"
SITE = "/opt/python/lib/python3.10/site-packages"


def blamer(workspace, packages):
    workspace.write({"framework": "onnxruntime", "cuda": "none", "python": "3.10", "packages": packages})
    workspace.run("lock")
    workload = Workload("onnxruntime", sys.executable, "amd64", target=workspace.images[0])

    def blame(path, error):
        output = f'Traceback (most recent call last):\n  File "{path}", line 1, in <module>\n{error}\n'
        return blame_later_release(Finding("import-failed", "error", error, details={"output": output}), workload)

    return blame


def test_each_kind_of_loss_gets_its_day(workspace):
    # langdetect 1.0.9, of 2021-05-07, is only a source release.
    blame = blamer(workspace, ["werkzeug<=2.0.3", "langdetect==1.0.9"])

    def blamed(path, error):
        found = blame(path, error)
        return found.code, found.details.get("as_of")

    assert blamed(f"{SITE}/langdetect/__init__.py", LOST_NAME) == ("dependency-too-new", "2021-05-08")
    assert blamed(f"{SITE}/langdetect/__init__.py", LOST_MODULE) == ("dependency-too-new", "2020-01-28")
    assert blamed("/workspace/serve.py", LOST_MODULE) == ("dependency-too-new", "2020-01-28")
    assert blamed("/workspace/serve.py", LOST_NAME) == ("import-failed", None)
    assert blamed("/workspace/serve.py", LOST_MODULE.replace("contrib", "misspelt")) == ("import-failed", None)


def test_a_pin_that_no_day_would_move_is_named_in_place_of_a_day(workspace):
    found = blamer(workspace, ["werkzeug==2.0.3"])("/workspace/serve.py", LOST_MODULE)
    assert (found.code, found.details["pin"]) == ("dependency-too-new", "werkzeug==2.0.3")
    assert "werkzeug 0.16.1" in found.remedy and "as_of" not in found.details


def test_a_check_that_misses_a_name_is_not_told_about_the_network():
    def remedy(error):
        run = StepOutput(status=1, stdout="", stderr=f"{error}\n", seconds=1)
        return judge_check(run, Check(name="serves", run=("python", "serve.py"))).findings[0].remedy

    assert remedy(LOST_NAME).startswith("If a later release of werkzeug removed that")
    assert "tokenizers<1" in remedy("AttributeError: 'tokenizers.Tokenizer' object has no attribute 'encode'")
    assert "It has no network" in remedy("AssertionError")
