"""Signals that have no handler in Python, during a save."""

import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="needs signals"),
    pytest.mark.usefixtures("folder"),
]

START = """
import os, signal, sys, threading, time, pathlib, numpy as np, restride as rs
signal.signal(signal.SIGHUP, signal.SIG_DFL)
def save(path):
    rs.view(np.arange(1 << 20)).broadcast_to((1 << 16, 1 << 20)).save(path, chunks=(1, -1))
"""


def signalled(code, number, saves=1):
    """Sends a signal once the saves are under way, and returns the status and what was printed."""
    command = [sys.executable, "-c", START + textwrap.dedent(code)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            while process.poll() is None and len(list(Path().glob(".restride-*"))) < saves:
                time.sleep(0.005)
            process.send_signal(number)
            printed, _ = process.communicate(timeout=120)
        finally:
            process.kill()
    assert not list(Path().iterdir())
    return process.returncode, printed


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_save_cleans_up_and_then_the_signal_ends_the_process(name):
    number = getattr(signal, name)
    assert signalled("save('a.zarr')", number) == (-number, "")


def test_the_saves_of_all_threads_clean_up():
    code = """
        for path in "b.zarr", "c.zarr":
            threading.Thread(target=save, args=[path], daemon=True).start()
        save("a.zarr")
    """
    assert signalled(code, signal.SIGTERM, saves=3) == (-signal.SIGTERM, "")


def test_the_programs_own_handler_stays():
    code = """
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
        save("a.zarr")
    """
    assert signalled(code, signal.SIGTERM) == (7, "")


def test_a_child_that_is_forked_during_a_save_can_be_ended():
    code = """
        threading.Thread(target=save, args=["a.zarr"]).start()
        while not list(pathlib.Path().glob(".restride-*")):
            time.sleep(0.005)
        if not (child := os.fork()):
            signal.raise_signal(signal.SIGTERM)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        save("b.zarr")
    """
    status, printed = signalled(code, signal.SIGTERM, saves=2)
    assert status == -signal.SIGTERM
    assert printed.splitlines()[-1] == str(-signal.SIGTERM)
