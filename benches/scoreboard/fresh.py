"""Each library's way to make a new row-major array of a strided view. Page faults are timed too."""

import numpy as np

from chains import Array, Case, evaluate
from runners import Run, require_plain, torch_view


def restride(case: Case, a: Array, out: Array, threads: int) -> Run:
    import restride as rs

    rs.set_threads(threads)
    view = evaluate(np, a, case.steps())
    return lambda: rs.ascontiguousarray(view)


def numpy(case: Case, a: Array, out: Array, threads: int) -> Run:
    view = evaluate(np, a, case.steps())
    return lambda: np.ascontiguousarray(view)


def torch(case: Case, a: Array, out: Array, threads: int) -> Run:
    import torch as t

    require_plain(a)
    t.set_num_threads(threads)
    run: Run = torch_view(t.from_numpy(a), case.steps()).contiguous
    return run
