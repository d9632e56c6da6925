"""The benchmark's scripts, on cases small enough to take no time."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

FOLDER = Path(__file__).parents[2] / "benches/scoreboard"
CASES = """\
group	name	dtype	shape	chain	opencv	task
copy	gather	float32	9x8	a.take(picks(5,9),0).transpose(1,0)
fresh	turn	uint8	9x8	a.transpose(1,0)		fresh
assign	through	float32	9x8	a.transpose(1,0)[...]		assign
assign	rows	float32	9x8	a[shuffled(9)[:5]]		assign
assign	mask	float32	72	a[mask((72,),0.5)]		assign
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the scoreboard pins its cores")


def run(script, *args):
    command = [sys.executable, FOLDER / script, *args]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_sweep_gets_right_results():
    printed = run("scoreboard.py", "--check", "--sweep=150", "--megabytes=0.5")
    assert printed == "150 cases are right\n"


@pytest.mark.usefixtures("torch")
def test_a_peer_sits_out_the_sweeps_cases_that_it_cannot_do():
    options = ["--sweep=9", "--megabytes=0.02", "--peers=torch", "--rounds=1"]
    assert 0 < run("scoreboard.py", *options).count("  torch ") < 9


def test_the_tables_small_cases_get_right_results():
    assert run("scoreboard.py", "--check", "tiny|cached") == "10 cases are right\n"


@pytest.mark.usefixtures("torch")
def test_every_task_reaches_the_report(tmp_path):
    cases, results, chart = (tmp_path / name for name in ("cases.tsv", "all.json", "chart.svg"))
    cases.write_text(CASES)
    run("scoreboard.py", "--cases", cases, "--peers=numpy,torch", "--rounds=1", "--json", results)
    contenders = [set(row["seconds"]) for row in json.loads(results.read_text())]
    assert contenders == [{"copy", "restride", "numpy", "torch"}] * 5
    tables = run("report.py", results, "--every-case", "--svg", chart)
    assert "| assign | 3 |" in tables
    assert "| assign/mask |" in tables
    assert {"fresh", "PyTorch"} <= {element.text for element in ElementTree.parse(chart).iter()}


@pytest.mark.usefixtures("torch")
def test_everyday_jobs_get_right_results():
    printed = run("../everyday/run.py", "--check", "--count=12", "--bytes", "1e3", "3e6")
    assert printed.count(" is right\n") == 23 * 12


@pytest.mark.usefixtures("torch")
def test_everyday_jobs_are_summed_up_by_kind():
    printed = run("../everyday/run.py", "^roll", "--count=2", "--bytes", "1e3", "1e4", "--rounds=1")
    assert [line.split()[1] for line in printed.splitlines()[-2:]] == ["roll", "all"]


SMALL_JOBS = """
from functools import partial
import joins, scoreboard

for make in [
    partial(joins.crops, 5, 16),
    partial(joins.letterbox, 9, 16),
    partial(joins.pad, 40, "constant"),
    partial(joins.pad, 40, "reflect"),
    partial(joins.ragged, "torch", 7, 64),
    partial(joins.windows, 9, 100),
    partial(joins.small_parts, "stack", "numpy", 3),
    partial(joins.small_parts, "concatenate", "torch", 3),
]:
    print(len(scoreboard.contenders(joins.Job("small", make), ["numpy", "torch"], 1)[0]))
"""


@pytest.mark.usefixtures("torch")
def test_the_jobs_of_many_sources_get_right_results():
    printed = subprocess.check_output([sys.executable, "-c", SMALL_JOBS], cwd=FOLDER, text=True)
    assert printed.split() == ["4", "3", "3", "3", "2", "4", "3", "2"]
