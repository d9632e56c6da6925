"""Pickles that releases wrote, which every later release must load.

`stored/pickles-1.json` has those of version 1: for each expression, its pickle, and the dtype,
shape and elements that the release gave. It is never written again.
"""

import base64
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from test_open import linux

STORED = json.loads((Path(__file__).parent / "stored/pickles-1.json").read_text())
METADATA = (
    '{"zarr_format":2,"shape":[2,3,4],"chunks":[2,3,4],"dtype":"<i2","order":"C",'
    '"compressor":null,"filters":null,"fill_value":0}'
)
HEADER = b'{"w":{"dtype":"I16","shape":[2,3,4],"data_offsets":[0,48]}}     '


def make_files():
    """The pickles name these by way of /proc/self/cwd, with their sizes and times."""
    a = np.arange(24, dtype="<i2").reshape(2, 3, 4)
    np.save("a.npy", a)
    Path("a.raw").write_bytes(b"abc" + a.tobytes())
    Path("a.safetensors").write_bytes(len(HEADER).to_bytes(8, "little") + HEADER + a.tobytes())
    Path("a.zarr").mkdir()
    Path("a.zarr/.zarray").write_text(METADATA)
    Path("a.zarr/0.0.0").write_bytes(a.tobytes())
    for path in "a.npy", "a.raw", "a.safetensors", "a.zarr/.zarray":
        os.utime(path, ns=(10**18, 10**18))


@linux
@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("expression", STORED)
def test_a_stored_pickle_gives_the_view_that_it_gave(expression):
    make_files()
    pickled, dtype, shape, elements = STORED[expression]
    view = pickle.loads(base64.b64decode(pickled))
    for each in view, pickle.loads(pickle.dumps(view)):
        assert (type(each), str(each.dtype), list(each.shape)) == (rs.View, dtype, shape)
        assert each.tobytes().hex() == elements
