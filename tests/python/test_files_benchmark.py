"""The benchmark for files, on sizes small enough to take no time."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from test_command import COMMAND

FOLDER = Path(__file__).parents[2] / "benches/files"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it drops files from the cache")


def run(script, *args):
    return subprocess.run([sys.executable, FOLDER / script, *args], capture_output=True, text=True)


def test_every_contender_runs_warm_and_cold(tmp_path):
    results = tmp_path / "all.json"
    options = ["--sizes=2M", "--memory=1M", "--rounds=1", "--no-ulimit", "--json", results]
    done = run("files.py", "cube", "--command", COMMAND, "--dir", tmp_path, *options)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("| cube | 2 |") == 2
    rows = json.loads(results.read_text())
    assert [row["cache"] for row in rows] == ["warm", "cold"]
    assert all(set(row["runs"]) == {"plain", "restride", "memmap"} for row in rows)


def test_the_check_finds_one_wrong_element(tmp_path):
    source, out = tmp_path / "in.npy", tmp_path / "out.npy"
    run("arrays.py", "make", source, "u2", "5", "6", "7")
    turned = np.load(source).T.copy()
    for status in (0, 1):
        np.save(out, turned)
        assert run("arrays.py", "check", source, out, "2,1,0").returncode == status
        turned[6, 5, 4] ^= 1


def test_every_join_is_checked_and_timed(tmp_path):
    options = ["--memory=256K", "--files=5", "--rounds=1", "--caches=warm", "--no-ulimit"]
    done = run("joins.py", "--command", COMMAND, "--dir", tmp_path, *options)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("| 2 | warm |") == 3
