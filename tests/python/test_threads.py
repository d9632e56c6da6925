import sys
import threading

import numpy as np
import pytest

import restride as rs
from support import run_python
from test_open import saved

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")

#: Prints whether a large copy, with these arguments, started a thread.
STARTS_THREADS = """
    import os
    before = len(os.listdir("/proc/self/task"))
    rs.view(np.zeros((2048, 2048))).T.copy({})
    print(len(os.listdir("/proc/self/task")) > before)
"""


def test_the_process_setting_overrides_the_environment():
    code = "for n in (None, 5, None): rs.set_threads(n); print(rs.get_threads())"
    assert run_python(code, RESTRIDE_THREADS="3").split() == ["3", "5", "3"]


@linux_only
def test_a_call_overrides_the_process_setting():
    assert run_python(STARTS_THREADS.format("threads=1"), RESTRIDE_THREADS="2") == "False"
    assert run_python(STARTS_THREADS.format("threads=2"), RESTRIDE_THREADS="1") == "True"


@pytest.mark.parametrize("source", [rs.view, saved])
@pytest.mark.usefixtures("folder")
def test_other_threads_run_during_a_large_copy(source):
    view, go, ran = source(np.zeros((1024, 1024))).T, threading.Event(), []
    out = np.empty(view.shape)
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    # With so long an interval, the GIL changes hands only when its holder lets go.
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(view.copy(out=out) is out and ran for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.usefixtures("torch")
def test_forked_workers_copy_after_the_parent_has_used_its_threads():
    code = """
        from torch.utils.data import DataLoader
        a = np.arange(2048 * 2048).reshape(2048, 2048)
        def is_right(_):
            return np.array_equal(rs.view(a).T.copy(threads=2), a.T)
        assert is_right(None)
        options = dict(num_workers=2, multiprocessing_context="fork", timeout=60)
        print(*DataLoader(range(3), collate_fn=is_right, **options))
    """
    assert run_python(code) == "True True True"
