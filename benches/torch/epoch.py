#!/usr/bin/env python3
"""Times an epoch of a DataLoader with a random crop of a padded image, a flip and normalisation.

It races views and `restride.torch.collate` against the quickest of three forms of torchvision's
transforms. The loaders take turns, and the best epoch counts.
"""

import argparse
import random
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision import transforms
from torchvision.transforms import v2

import restride as rs

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SCALE = [1 / 255 / std for std in STD]
OFFSET = [-mean / std for mean, std in zip(MEAN, STD, strict=True)]
#: The images, their side, the padding, the crop's side and the batch's size.
JOBS = {"32 pixels": (10000, 32, 4, 32, 128), "256 pixels": (1024, 256, 8, 224, 64)}

Transform = Callable[[np.ndarray], Any]


class Images(torch.utils.data.Dataset):
    def __init__(self, images: np.ndarray, transform: Transform) -> None:
        self.images, self.transform = images, transform

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, k: int) -> tuple[Any, int]:
        return self.transform(self.images[k]), k


def by_views(pad: int, crop: int) -> Transform:
    def transform(image: np.ndarray) -> rs.View:
        padded = rs.view(image).pad(((pad, pad), (pad, pad), (0, 0)))
        top, left = (random.randint(0, length - crop) for length in padded.shape[:2])
        view = padded[top : top + crop, left : left + crop]
        view = view.flip(1) if random.random() < 0.5 else view
        return view.transpose(2, 0, 1).astype("float32").affine(SCALE, OFFSET, axis=0)

    return transform


def by_torchvision(pad: int, crop: int) -> dict[str, Transform]:
    def moves(module: Any) -> list[Any]:
        return [module.RandomCrop(crop, padding=pad), module.RandomHorizontalFlip()]

    scaling = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD, inplace=True)]
    classic = [transforms.ToTensor(), transforms.Normalize(MEAN, STD, inplace=True)]
    as_tensor = lambda image: torch.from_numpy(image).permute(2, 0, 1)  # noqa: E731
    return {
        "Pillow": transforms.Compose([Image.fromarray, *moves(transforms), *classic]),
        "v2 on tensors": transforms.Compose([as_tensor, *moves(v2), *scaling]),
        "v2 on Pillow": transforms.Compose(
            [Image.fromarray, *moves(v2), v2.PILToTensor(), *scaling]
        ),
    }


def check(image: np.ndarray) -> None:
    """With nothing left to chance but the flip, every contender gives one of two results."""
    ours = torch.from_numpy(by_views(0, len(image))(image).copy())
    for transform in by_torchvision(0, len(image)).values():
        theirs = transform(image)
        assert any(torch.allclose(ours, own, atol=1e-5) for own in (theirs, theirs.flip(2)))


def epoch(loader: Any) -> float:
    start = time.perf_counter()
    for _ in loader:
        pass
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    print("| images | workers | torchvision, s | restride, s | lead |\n|---|--:|--:|--:|--:|")
    for name, (count, side, pad, crop, batch) in JOBS.items():
        images = np.random.default_rng(0).integers(256, size=(count, side, side, 3), dtype="u1")
        check(images[0])
        for workers in 0, 2:
            options = {"num_workers": workers, "persistent_workers": workers > 0, "shuffle": True}
            loaders = {
                peer: torch.utils.data.DataLoader(Images(images, transform), batch, **options)
                for peer, transform in by_torchvision(pad, crop).items()
            }
            loaders["restride"] = torch.utils.data.DataLoader(
                Images(images, by_views(pad, crop)), batch, collate_fn=rs.torch.collate, **options
            )
            times = [{peer: epoch(own) for peer, own in loaders.items()} for _ in range(rounds)]
            best = {peer: min(own[peer] for own in times) for peer in loaders}
            ours, theirs = best.pop("restride"), min(best.values())
            figures = f"{theirs:.3f} | {ours:.3f} | {theirs / ours:.2f}"
            print(f"| {name} | {workers} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
