"""From the pixels that a network and its attacks work on, back to images."""

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor


def to_arrays(pixels: Tensor) -> NDArray[np.uint8]:
    """Convert a batch of whole grey levels, shaped (n, channels, height, width), to the arrays that PIL takes."""
    whole = pixels.detach().to(torch.int16).to(torch.uint8)  # Several times as quick as converting in one go.
    return whole.permute(0, 2, 3, 1).squeeze(3).numpy(force=True)


def to_images(pixels: Tensor) -> list[Image.Image]:
    """Convert a batch of whole grey levels, shaped (n, channels, height, width), to PIL images."""
    return [Image.fromarray(values) for values in to_arrays(pixels)]


def to_image(pixels: Tensor) -> Image.Image:
    """Convert a batch of exactly one image, in whole grey levels, to a PIL image."""
    if len(pixels) != 1:
        raise ValueError(f"to_image takes a batch of one image, not {len(pixels)}. For several, use to_images.")
    return to_images(pixels)[0]
