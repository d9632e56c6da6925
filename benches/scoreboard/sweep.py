"""Random cases, to find the cliffs that a fixed table misses. A seed always gives the same ones."""

import math
import random

import numpy as np

from chains import Case

#: One dtype for each width that has kernels of its own, and two records for those that have none.
DTYPES = ["uint8", "int16", "float32", "float64", "complex128", "V3", "V12"]


def random_cases(count: int, seed: int, least_bytes: int) -> list[Case]:
    """Two in three are pure permutations, and the others slice their source first."""
    rng = random.Random(seed)
    return [random_case(rng, number, least_bytes) for number in range(count)]


def random_case(rng: random.Random, number: int, least_bytes: int) -> Case:
    dtype = rng.choice(DTYPES)
    width = np.dtype(dtype).itemsize
    shape = random_shape(rng, math.ceil(least_bytes * rng.uniform(1, 3) / width))
    axes = list(range(len(shape)))
    while axes == sorted(axes):
        rng.shuffle(axes)
    kind, key = "permute", ""
    if number % 3 == 2:
        shape, key = random_slices(rng, shape)
        kind = "slice"
    # Mostly whole elements off a cache line, as after slicing, and now and then any byte.
    unit = 1 if rng.random() < 0.2 else math.gcd(width, 64)
    return Case(
        group=f"sweep-{kind}",
        name=f"{kind}-{number:03}",
        dtype=dtype,
        shape="x".join(map(str, shape)),
        chain=f"a{key}.transpose({','.join(map(str, axes))})",
        offsets=(rng.randrange(0, 64, unit), rng.randrange(0, 64, unit)),
    )


def random_shape(rng: random.Random, size: int) -> list[int]:
    """At least `size` elements, on axes that are tiny, powers of two or of any length."""
    shape: list[int] = []
    for left in range(rng.randint(2, 7), 1, -1):
        share = (size / math.prod(shape)) ** (rng.uniform(0.3, 1.7) / left)
        length = max(2, round(share))
        shape.append(rng.choice([rng.randint(2, 8), 1 << length.bit_length() - 1, length, length]))
    shape.append(max(2, math.ceil(size / math.prod(shape))))
    rng.shuffle(shape)
    return shape


def random_slices(rng: random.Random, shape: list[int]) -> tuple[list[int], str]:
    """A larger shape, and a subscript that cuts `shape` out of it along one or two axes."""
    larger, slices = list(shape), [":"] * len(shape)
    for axis in rng.sample(range(len(shape)), rng.randint(1, 2)):
        start, step = rng.randint(1, 3), rng.choice([1, 1, 2, 3, -1])
        larger[axis] = start + shape[axis] * abs(step)
        slices[axis] = f"{start}::{step}" if step > 0 else f":{start - 1}:-1"
    return larger, f"[{','.join(slices)}]"
