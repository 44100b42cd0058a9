"""Measuring and making changes to 8-bit pictures, without torch."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SIDE = 224

Probabilities = NDArray[np.float32]


def values(image: Image.Image) -> NDArray[np.uint8]:
    if not isinstance(image, Image.Image) or image.size != (SIDE, SIDE) or image.mode != "RGB":
        raise ValueError("The picture must be a 224x224 RGB PIL image: read it with photos.read_image().")
    return np.asarray(image)


def difference(original: Image.Image, changed: Image.Image) -> NDArray[np.int16]:
    return np.subtract(values(changed), values(original), dtype=np.int16)


@dataclass(frozen=True)
class ChangeSize:
    largest: int  # L∞, in grey levels.
    length: float  # L2, on the 0-1 scale.

    @property
    def psnr(self) -> float:
        """Peak signal-to-noise ratio in decibels."""
        return 10 * math.log10(3 * SIDE**2 / self.length**2) if self.length else math.inf


def change_size(original: Image.Image, changed: Image.Image) -> ChangeSize:
    sizes = np.abs(difference(original, changed)).view(np.uint16)
    return ChangeSize(int(sizes.max()), math.sqrt((sizes * sizes).sum(dtype=np.uint64)) / 255)


def with_noise(image: Image.Image, strength: int, seed: int = 0) -> Image.Image:
    """Every value moved up or down by `strength`, at random."""
    return _with_random_signs(image, np.full((SIDE, SIDE, 3), strength), np.random.default_rng(seed))


def with_noise_like(original: Image.Image, attacked: Image.Image, seed: int = 0) -> Image.Image:
    """The control for an attack: changes of the same sizes, dealt at random over the rectangle that it changed.

    Left in their places the sizes would give the attack's directions away, since a value near black or white
    has room on one side only.
    """
    sizes, random = np.abs(difference(original, attacked)), np.random.default_rng(seed)
    if sizes.any():
        rows, columns = (np.flatnonzero(sizes.any(axes)) for axes in ((1, 2), (0, 2)))
        box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        clean = values(original)[box]
        sizes[box] = _dealt(sizes[box].ravel(), np.maximum(clean, 255 - clean).ravel(), random).reshape(clean.shape)
    return _with_random_signs(original, sizes, random)


def _dealt(sizes: NDArray[np.int16], room: NDArray[np.uint8], random: np.random.Generator) -> NDArray[np.int16]:
    """Each size goes to a random place with room for it. The largest choose first, and 128 fits anywhere."""
    dealt, free = np.zeros_like(sizes), random.permutation(len(sizes))
    large, counts = np.unique(sizes[sizes > 128], return_counts=True)
    for size, count in zip(large[::-1], counts[::-1], strict=True):
        taken = random.choice(np.flatnonzero(room[free] >= size), count, replace=False)
        dealt[free[taken]] = size
        free = np.delete(free, taken)
    dealt[free] = np.sort(sizes)[: len(free)]
    return dealt


def _with_random_signs(image: Image.Image, sizes: NDArray[np.integer], random: np.random.Generator) -> Image.Image:
    clean = values(image).astype(np.int16)
    change = sizes * random.choice([-1, 1], sizes.shape)
    # A value with no room goes the other way, since clipping would make the noise smaller than stated.
    change[(clean + change < 0) | (clean + change > 255)] *= -1
    return Image.fromarray((clean + change).clip(0, 255).astype(np.uint8))


def sticker_side(area: float) -> int:
    """The side of the largest square that covers no more than this share of the picture."""
    return math.floor(SIDE * math.sqrt(area))


def with_sticker(image: Image.Image, sticker: Image.Image, centre: tuple[float, float]) -> Image.Image:
    """The sticker pasted upright, as near `centre` (x and y from 0 to 1) as keeps it on the picture."""
    left, top = (min(max(round(at * SIDE - sticker.width / 2), 0), SIDE - sticker.width) for at in centre)
    result = image.copy()
    result.paste(sticker, (left, top))
    return result


def control_sticker(kind: str, side: int) -> Image.Image:
    """A "plain" grey or a "random" sticker: one that has learnt nothing."""
    if kind == "plain":
        return Image.new("RGB", (side, side), (128, 128, 128))
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8))
