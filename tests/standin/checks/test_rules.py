"""Each rule that the stand-in enforces: a script that keeps it passes, and one that does not fails.

In a script, `«right|wrong»` marks the difference between the two.
"""

import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CHOICE = re.compile("«(.*?)\\|(.*?)»", re.DOTALL)
SETUP = "from driver import *; start(); a, b = stream(), stream()\n"

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" and not os.environ.get("CI"), reason="the stand-in needs Linux"
)


@cache
def environment():
    listing = subprocess.check_output([HERE.parent / "run", "env", "--null"], text=True)
    return dict(entry.split("=", 1) for entry in listing.split("\0") if entry)


def attempt(script):
    command = [sys.executable, "-S", "-c", SETUP + script]
    return subprocess.run(command, cwd=HERE, env=environment(), capture_output=True, text=True)


def assert_passes(script):
    done = attempt(script)
    assert (done.returncode, done.stderr) == (0, "")


def assert_rule(script, complaint):
    assert_passes(CHOICE.sub(r"\1", script))
    broken = attempt(CHOICE.sub(r"\2", script))
    assert broken.returncode != 0
    assert complaint in broken.stderr


TILE = "__shared__ unsigned s[64]; s[t] = t;"
KERNEL_RULES = {
    "strays, at offset 256 of an allocation": "out[t «|+ 1»] = t;",
    "a read of 4 bytes strays, at offset -4": "out[0] = (out + t)[«0|-1»];",
    "a write of 16 bytes strays": "((uint4*)out)[«15|16»] = make_uint4(t, t, t, t);",
    "is misaligned": "__shared__ «__align__(16)|» char s[16]; if (!t) *(uint4*)s = uint4{};",
    "another thread's write": f"{TILE} «__syncwarp()|__any_sync(~0u, 1)»; out[t] = s[t ^ 1];",
    "a barrier is missing": f"{TILE} «__syncthreads|__syncwarp»(); out[t] = s[t ^ 32];",
    "another thread's read": (
        f"{TILE} __syncthreads(); out[t] = s[0];"
        "«__syncthreads()|__any_sync(~0u, 1)»; if (t == 0) s[t] = 1;"
    ),
    "outside every shared variable": f"{TILE} (&s[0] + t)[«0|64»] = 1;",
    "too much shared memory": "__shared__ char s[48 * 1024 «|+ 1»]; s[t] = 1;",
    "different barriers": "if (t < «64|32») __syncthreads();\\n else __syncthreads();",
    "lanes that never come": "if (t < 8) __syncwarp(«0xff|0x1ff»); __syncthreads();",
    "a signed product overflows": "out[t] = «1LL|1» * int(t) * (1 << 30) >> 8;",
}


@pytest.mark.parametrize(("complaint", "body"), KERNEL_RULES.items(), ids=KERNEL_RULES)
def test_kernels(complaint, body):
    assert_rule(f'run("{body}")', complaint)


FILL = "x = make('cuMemAllocAsync', 8, a); call('cuMemsetD8Async', x, 1, 8, a)\n"
LAUNCH = "launch(kernel('', '__launch_bounds__(256, 2)'), 0, "
HOST_RULES = {
    "no current context": "«|call('cuCtxSetCurrent', 0); »make('cuMemAlloc_v2', 8)",
    "OUT_OF_MEMORY": "make('cuMemAlloc_v2', 9 << 30); make('cuMemAlloc_v2', «7|8» << 30)",
    "the block is empty or too large": LAUNCH + "threads=«256|257»)",
    "the grid is empty or too large": LAUNCH + "blocks=«1|0»)",
    "opted in": LAUNCH + "shared=48 * 1024 «|+ 1»)",
    "NO_BINARY_FOR_GPU": "kernel('', target='sm_«90|80»')",
    "does not exist, or no longer": "call('cuStreamDestroy_v2', a); wait(b, «0|a»)",
    "a stream wait is missing": FILL + "«wait(b, a); |»words(x, 2, b); words(x, 2, a)",
    "after its memory was freed": FILL + "wait(b, a); call('cuMemsetD8Async', x, 2, 8, b)\n"
    "«wait(a, b); |»call('cuMemFreeAsync', x, a); call('cuStreamSynchronize', a)\n"
    "call('cuStreamSynchronize', b)",
    "of a freed allocation": FILL + "«|call('cuMemFreeAsync', x, a); »"
    "launch(kernel('*out = 1;'), x, on=a); call('cuStreamSynchronize', a)",
    "a copy ran after": FILL + "p = make('cuMemHostAlloc', 8, 0)\n"
    "call('cuMemcpyHtoDAsync_v2', x, p, 8, a); «call('cuStreamSynchronize', a)|»\n"
    "call('cuMemFreeHost', p); words(x, 2, a)",
    # The legacy stream waits for blocking streams alone.
    "AssertionError": "a = make('cuStreamCreate', «0|1»)\n"
    + FILL
    + "assert words(x, 1) == [0x01010101]",
    "Segmentation fault": "import faulthandler; faulthandler.enable()\n"
    "ctypes.string_at(make(«'cuMemHostAlloc', 8, 0|'cuMemAlloc_v2', 8»), 8)",
}


@pytest.mark.parametrize(("complaint", "script"), HOST_RULES.items(), ids=HOST_RULES)
def test_the_host(complaint, script):
    assert_rule(script, complaint)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("__shfl_sync(~0u, t, 3, 8)", "t // 8 * 8 + 3"),
        ("__shfl_up_sync(~0u, t, 2)", "t - 2 if t % 32 >= 2 else t"),
        ("__shfl_down_sync(~0u, t, 2, 16)", "t + 2 if t % 16 < 14 else t"),
        ("__shfl_xor_sync(~0u, 1ULL * t << 32, 5) >> 32", "t ^ 5"),
        ("__ballot_sync(~0u, t % 16 == 1 || t == 32)", "0x20002 + t // 32"),
        ("__syncthreads_count(t % 3 == 0)", "22"),
        ("__byte_perm(0x33221100, 0x77665544, 0x7140 + t % 4)", "0x77114400 + t % 4 * 0x11"),
    ],
)
def test_intrinsics(expression, expected):
    assert_passes(f"assert run('out[t] = {expression};') == [{expected} for t in range(64)]")


def test_conversions_of_halves_match_pythons():
    assert_passes("""
import struct
library.standin_widen.restype, library.standin_narrow.restype = ctypes.c_float, ctypes.c_ushort
half = lambda bits: struct.unpack('e', struct.pack('H', bits))[0]
for bits in [*range(0x7bff), *range(0x8000, 0xfbff, 7)]:
    assert library.standin_widen(bits, 10) == half(bits)
    for share in 0, 0.499, 0.5, 0.501:
        value = half(bits) + share * (half(bits + 1) - half(bits))
        rounded = library.standin_narrow(ctypes.c_double(value), 10)
        assert struct.pack('H', rounded) == struct.pack('e', value)
assert library.standin_narrow(ctypes.c_double(65520), 10) == 0x7c00
""")
