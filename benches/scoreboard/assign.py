"""Each library's best way to write `values` through a chain on `a` that ends in a subscript."""

import numpy as np

from chains import Array, Case, evaluate
from runners import Run, require_plain, torch_view


def restride(case: Case, a: Array, values: Array, threads: int) -> Run:
    import restride as rs

    rs.set_threads(threads)
    *head, (_, (key,)) = case.steps()

    def run() -> None:
        view = rs.view(a)
        for name, args in head:
            view = getattr(view, name)(*args)
        view[key] = values

    return run


def numpy(case: Case, a: Array, values: Array, threads: int) -> Run:
    *head, (_, (key,)) = case.steps()
    is_mask = isinstance(key, np.ndarray) and key.dtype == bool

    def run() -> None:
        evaluate(np, a, head)[key.nonzero() if is_mask else key] = values  # faster than a mask

    return run


def torch(case: Case, a: Array, values: Array, threads: int) -> Run:
    import torch as t

    require_plain(a, values)
    t.set_num_threads(threads)
    *head, (_, (key,)) = case.steps()
    target, source = t.from_numpy(a), t.from_numpy(values)
    if not isinstance(key, np.ndarray):
        return lambda: torch_view(target, head)[key].copy_(source)
    index = t.from_numpy(key)
    if key.dtype == bool:
        return lambda: torch_view(target, head).index_put_((index,), source)
    return lambda: torch_view(target, head).index_copy_(0, index, source)
