"""What the scripts share. Each takes the command's path, and writes in the current folder."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

RNG = np.random.default_rng(0)


def convert(*arguments):
    """Returns the warnings."""
    command = [sys.argv[1], "convert", "--force", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result
    return result.stderr


def refused(cause, source, target, *arguments, first=None):
    """`first` is an input that comes before `source`."""
    command = [sys.argv[1], "convert", *filter(None, [first]), source, target, *arguments]
    Path(target).unlink(missing_ok=True)
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1, result
    assert result.stderr.count("\n") == 1, result
    assert cause in result.stderr, result
    assert not Path(target).exists()


def explain(*arguments):
    return subprocess.check_output([sys.argv[1], "convert", *arguments, "--explain"], text=True)


def info(path):
    return json.loads(subprocess.check_output([sys.argv[1], "info", path, "--json"]))


def random_bits(dtype, shape):
    dtype = np.dtype(dtype)
    return np.frombuffer(RNG.bytes(dtype.itemsize * int(np.prod(shape))), dtype).reshape(shape)


def assert_same(found, expected):
    """Compares two mappings of arrays, bit for bit."""
    assert sorted(found) == sorted(expected), sorted(found)
    for name, array in expected.items():
        assert (found[name].dtype, found[name].shape) == (array.dtype, array.shape), name
        assert found[name].tobytes() == array.tobytes(), name
