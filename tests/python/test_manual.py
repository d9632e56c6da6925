"""Runs the Python and shell examples of docs/. The Rust ones run in tests/manual.

Each page runs from top to bottom in a folder of its own, which holds the files that it names.

| block | what runs | what must hold |
|---|---|---|
| python | all of it | no exception |
| pycon | all of it | the output shown |
| sh | each `restride` command | status 0 |
| console | each command | the output shown, where `...` stands for any text |

A line `<!-- not run: REASON -->` above a block exempts it.
"""

import doctest
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import manual_inputs
import restride as rs

ROOT = Path(__file__).parents[2]
PAGES = sorted(ROOT.glob("docs/*.md"))
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n+)?```(\S*)\n((?s:.*?))^```$", re.MULTILINE)


def shell(command):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        env=os.environ | {"PATH": path, "HOME": str(Path.cwd())},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run_python(text, names):
    exec(text, names)


def run_pycon(text, names):
    test = doctest.DocTestParser().get_doctest(text, {}, "example", None, 0)
    test.globs = names
    results = doctest.DocTestRunner(verbose=False).run(test, clear_globs=False)
    assert results.attempted
    assert not results.failed


def run_sh(text, _):
    for command in text.replace("\\\n", "").splitlines():
        if command.startswith("restride "):
            result = shell(command)
            assert result.returncode == 0, f"{command}\n{result.stdout}"


def run_console(text, _):
    for example in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, shown = example.split("\n", 1)
        found = shell(command).stdout
        pattern = ".*".join(map(re.escape, shown.strip().split("...")))
        assert re.fullmatch(pattern, found.strip(), re.DOTALL), f"{command}\n{found}"


RUNNERS = {"python": run_python, "pycon": run_pycon, "sh": run_sh, "console": run_console}


def examples(page):
    blocks = BLOCK.findall(page.read_text())
    return [(kind, text) for exempt, kind, text in blocks if kind in RUNNERS and not exempt]


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
@pytest.mark.usefixtures("folder", "torch", "safetensors", "gguf")
def test_the_examples_hold(page):
    manual_inputs.make("".join(text for _, text in examples(page)))
    names = {"np": np, "rs": rs}
    for kind, text in examples(page):
        RUNNERS[kind](text, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_kind_of_example_is_left_out(page):
    kinds = {kind.split(",")[0] for _, kind, _ in BLOCK.findall(page.read_text())}
    assert kinds <= {*RUNNERS, "rust", "text", "toml", "json"}
    if "rust" in kinds:
        assert f"docs/{page.name}" in (ROOT / "tests/manual/lib.rs").read_text()
