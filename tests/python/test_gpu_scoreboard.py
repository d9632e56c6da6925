"""The GPU scoreboard's scripts, with small tensors on the CPU in place of the device's."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
import pytest

BENCHES = Path(__file__).parents[2] / "benches"
CASES = """\
group	name	dtype	shape	chain	task
copy	turn	float16	6x8	a.reshape(3,2,8).transpose(2,0,1)
copy	gather	float64	9x8	a.take(picks(5,9),0)[:,1:7:2].transpose(1,0).astype('float32')
copy	mask	float32	72	a[mask((72,),0.5)]
copy	digits	complex64	12x5	a.digit_reverse([3,2,2],0).conj()
copy	frame	uint8	5x2	a.flip(1).transpose(1,0).astype('float32').affine([.1,.2],[1,2],0)
copy	swapped	>i2	9x8	a.transpose(1,0)
fresh	turn	uint16	9x8	a.transpose(1,0)	fresh
assign	through	float32	9x8	a.transpose(1,0)[...]	assign
assign	rows	float32	9x8	a[shuffled(9)[:5]]	assign
assign	mask	float32	72	a[mask((72,),0.5)]	assign
"""


@pytest.fixture
def race(torch, monkeypatch):
    for folder in ("scoreboard", "gpu"):
        monkeypatch.syspath_prepend(BENCHES / folder)
    return importlib.import_module("race")


@pytest.fixture
def targets(race):
    return sys.modules["targets"]


@pytest.fixture
def rows(race, monkeypatch, tmp_path):
    """Runs the cases and returns their figures. NumPy plays CuPy."""
    cases, results = tmp_path / "cases.tsv", tmp_path / "all.json"
    cases.write_text(CASES)
    options = ["--device=cpu", "--rounds=1", f"--cases={cases}", f"--json={results}"]
    monkeypatch.setattr(sys, "argv", ["race.py", *options, "--peers", "eager", "cupy"])
    monkeypatch.setitem(sys.modules, "cupy", np)

    def run():
        race.main()
        return json.loads(results.read_text())

    return run


def test_every_kind_of_step_is_right_and_reaches_the_report(rows, targets):
    rows = rows()
    assert [row["problems"] for row in rows] == [{}] * 9
    assert all({"copy", "restride", "eager", "cupy"} <= row["seconds"].keys() for row in rows)
    assert [row["name"] for row in rows if row["permutation"]] == ["turn"]
    report = targets.markdown(rows)
    assert "| assign |" in report
    assert report.count("not measured") == 3


def test_a_result_that_was_never_written_fails_the_run(race, rows, monkeypatch):
    monkeypatch.setitem(race.OURS, "reused", lambda job: lambda: job.out)
    with pytest.raises(SystemExit, match="restride failed on turn, gather, mask, digits, frame"):
        rows()


def test_a_wrong_peer_is_not_timed(race, rows, monkeypatch):
    monkeypatch.setitem(race.PEERS, "eager", lambda job: lambda: job.source)
    for row in rows():
        assert row["problems"] == {"eager": "wrong result"}
        assert "eager" not in row["seconds"]


def test_targets_count_only_large_permutations(targets):
    def row(seconds, size=64_000_000, permutation=True):
        times = {"copy": 1, "restride": seconds, "eager": 3}
        return {"bytes": size, "permutation": permutation, "seconds": times}

    def verdicts(*rows):
        return [line.split("|")[-2].strip() for line in targets.target_table(rows).split("\n")[2:]]

    assert verdicts(row(1.1), row(9, size=1000), row(9, permutation=False)) == ["met"] * 3
    assert verdicts(row(1.2)) == ["MISSED", "met", "met"]
    assert verdicts(row(0.5), row(2.1)) == ["met", "MISSED", "met"]
    assert verdicts(row(1.6)) == ["MISSED", "met", "MISSED"]
    assert verdicts(row(1), row(1) | {"seconds": {"copy": 1}}) == ["MISSED"] * 3
