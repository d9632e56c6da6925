"""Who may use a file or a store that has been replaced."""

import os
import struct
import sys
from pathlib import Path

import pytest

import restride as rs
from support import counting

pytestmark = [
    pytest.mark.usefixtures("folder"),
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's extended attributes"),
    pytest.mark.parametrize("name", ["a.npy", "a.zarr"]),
]
ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"


def give_list(path, attribute, user):
    """The owner and one more user may do anything, and the group and the others nothing."""
    entries = [(0x01, 7, -1), (0x02, 7, user), (0x04, 0, -1), (0x10, 7, -1), (0x20, 0, -1)]
    value = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, attribute, value)
    except OSError as error:
        pytest.skip(f"this file system has no access control lists: {error}")


def access(path):
    return Path(path).stat().st_mode, {key: os.getxattr(path, key) for key in os.listxattr(path)}


def test_an_access_control_list_and_user_attributes_are_kept(name):
    rs.view(counting(3)).save(name)
    give_list(name, ACCESS, 1234)
    if Path(name).is_dir():
        give_list(name, DEFAULT, 1234)
        Path(name).chmod(0o2770)
    os.setxattr(name, "user.origin", b"run 7")
    give_list(".", DEFAULT, 4321)
    before = access(name)
    rs.view(counting(4)).save(name, force=True)
    assert (access(name), rs.open(name).shape) == (before, (4,))


def test_only_a_new_file_gets_the_default_list_of_its_folder(name):
    rs.view(counting(3)).save(name)
    give_list(".", DEFAULT, 4321)
    before = {path: access(path) for path in [Path(name), *Path(name).rglob("*")]}
    rs.view(counting(3)).save(name, force=True)
    assert {path: access(path) for path in before} == before
    rs.view(counting(3)).save(f"new-{name}")
    assert ACCESS in os.listxattr(f"new-{name}")
