"""A step as the server keeps it and sends it to the player."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from advlab.networks.description import Probabilities
from advlab.photos.pixels import ChangeSize, change_size
from advlab.photos.steps import Step


def deflate(values: NDArray[Any]) -> bytes:
    # A perturbation is noise of few levels: coding the levels is all that helps, and is quick.
    packer = zlib.compressobj(1, strategy=zlib.Z_HUFFMAN_ONLY)
    return packer.compress(values.tobytes()) + packer.flush()


@dataclass(frozen=True, eq=False)
class Frame:
    number: int
    change: bytes  # The picture's deflated difference from the original, modulo 256.
    probabilities: Probabilities
    checked: bool
    size: ChangeSize
    seconds: float
    sticker: Image.Image | None = None

    @classmethod
    def of(cls, step: Step, original: Image.Image, seconds: float = 0) -> "Frame":
        change = deflate(np.asarray(step.image) - np.asarray(original))
        size = change_size(original, step.image)
        return cls(step.number, change, step.probabilities, step.checked, size, seconds, step.sticker)

    def image(self, original: Image.Image) -> Image.Image:
        clean = np.asarray(original)
        return Image.fromarray(clean + np.frombuffer(zlib.decompress(self.change), np.uint8).reshape(clean.shape))

    @property
    def nbytes(self) -> int:
        return len(self.change) + self.probabilities.nbytes + (4 * self.sticker.width**2 if self.sticker else 0)
