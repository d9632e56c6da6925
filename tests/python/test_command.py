"""The command that the wheel installs."""

import subprocess
import sysconfig
from pathlib import Path

import numpy as np

from support import assert_same, counting

COMMAND = Path(sysconfig.get_path("scripts"), "restride")


def test_it_converts_a_file_and_reports_its_status(tmp_path):
    def status(*args):
        return subprocess.run([COMMAND, *args], cwd=tmp_path).returncode

    np.save(tmp_path / "in.npy", counting(2, 3))
    assert status("convert", "in.npy", "out.npy", "--transpose", "1,0") == 0
    assert_same(np.load(tmp_path / "out.npy"), counting(2, 3).T)
    assert status("info", "missing.npy") == 1
    assert status("--no-such-option") == 2
