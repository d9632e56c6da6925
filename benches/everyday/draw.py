"""Seeded choices of element types, shapes, slices and index arrays."""

import math
import random
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
T = TypeVar("T")

#: The types that people use most come twice.
DTYPES = ("?", "u1", "u1", "i2", "f2", "i4", "f4", "f4", "f8", "f8", "i8", "c8")
REALS = tuple(dtype for dtype in DTYPES if dtype != "c8")


class Draw:
    """The choices of one job, which it notes down so that a loss can be described."""

    def __init__(self, seed: str, least_bytes: float, most_bytes: float) -> None:
        self.random = random.Random(seed)
        self.generator = np.random.default_rng(self.random.getrandbits(64))
        self.bytes = int(self.spread(least_bytes, most_bytes))
        self.notes: list[str] = []

    def note(self, value: T) -> T:
        self.notes.append(str(value))
        return value

    def choice(self, *values: T) -> T:
        return self.note(self.random.choice(values))

    def spread(self, least: float, most: float) -> float:
        """Every order of magnitude is as likely as any other."""
        return math.exp(self.random.uniform(math.log(least), math.log(most)))

    def shape(self, size: int, rank: int) -> tuple[int, ...]:
        """About `size` elements, on axes that are tiny, powers of two or of any length."""
        shape: list[int] = []
        for left in range(rank, 1, -1):
            share = max(1, size / math.prod(shape)) ** (self.random.uniform(0.5, 1.5) / left)
            length = max(2, round(share))
            lengths = self.random.randint(2, 4), 1 << length.bit_length() - 1, length, length
            shape.append(self.random.choice(lengths))
        shape.append(max(2, size // math.prod(shape)))
        self.random.shuffle(shape)
        return tuple(shape)

    def values(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """Small whole numbers, which every type holds and which add up exactly."""
        most = 2 if np.dtype(dtype) == bool else 100
        return self.generator.integers(0, most, shape, np.uint8).astype(dtype)

    def array(
        self, ranks: tuple[int, ...] = (1, 2, 2, 3, 4), dtypes: tuple[str, ...] = DTYPES
    ) -> Array:
        dtype = np.dtype(self.choice(*dtypes))
        shape = self.shape(self.bytes // dtype.itemsize, self.random.choice(ranks))
        return self.values(self.note(shape), dtype)

    def axis(self, a: Array) -> int:
        return self.choice(*range(a.ndim))

    def axes(self, a: Array) -> tuple[int, ...]:
        """A permutation that moves something, if the rank allows."""
        axes = list(range(a.ndim))
        while a.ndim > 1 and axes == sorted(axes):
            self.random.shuffle(axes)
        return self.note(tuple(axes))

    def slices(self, a: Array) -> tuple[slice, ...]:
        """A crop, with steps on some axes."""
        key, texts = [], []
        for length in a.shape:
            start, end = (self.random.randint(0, length // 5) for _ in range(2))
            step = self.random.choice([1, 1, 1, 2, 3, -1])
            key.append(slice(None, None, -1) if step < 0 else slice(start, length - end, step))
            texts.append("::-1" if step < 0 else f"{start}:{length - end}:{step}")
        self.note(f"[{','.join(texts)}]")
        return tuple(key)

    def picks(self, length: int) -> Array:
        """Positions on an axis, from a few of them to twice as many as it has."""
        count = self.note(max(2, int(length * self.spread(0.05, 2))))
        return self.generator.integers(0, length, count)

    def mask(self, shape: tuple[int, ...]) -> Array:
        share = self.choice(0.01, 0.1, 0.5, 0.9, 0.999)
        mask = self.generator.random(shape, np.float32) < share
        mask.flat[0] = True
        return mask
