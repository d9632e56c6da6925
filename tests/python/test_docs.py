"""The examples in the docstrings."""

import doctest

import numpy as np
import pytest

import restride as rs

PUBLIC = {name: getattr(rs, name) for name in rs.__all__ if not name.startswith("_")} | {
    f"View.{name}": member for name, member in vars(rs.View).items() if not name.startswith("_")
}

pytestmark = pytest.mark.usefixtures("folder")


def run_examples(text, name):
    test = doctest.DocTestParser().get_doctest(text, {"np": np, "rs": rs}, name, name, 0)
    results = doctest.DocTestRunner(verbose=False).run(test)
    assert not results.failed


@pytest.mark.parametrize("name", ["restride", *PUBLIC])
def test_it_has_a_docstring_whose_examples_hold(name):
    docstring = PUBLIC.get(name, rs).__doc__
    assert docstring
    run_examples(docstring, name)


@pytest.mark.parametrize("name", ["accelerate", "collate", "rearrange"])
@pytest.mark.usefixtures("torch")
def test_so_do_those_for_pytorch(name):
    run_examples(getattr(rs.torch, name).__doc__, name)
