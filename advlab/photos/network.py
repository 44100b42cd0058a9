"""From the pixels that a network and its attacks work on, back to images."""

import torch
from PIL import Image
from torch import Tensor


def to_bytes(pixels: Tensor) -> Tensor:
    """Convert a batch of whole grey levels, shaped (n, channels, height, width), to the type and shape of PIL's."""
    whole = pixels.detach().to(torch.int16).to(torch.uint8)  # Several times as quick as converting in one go.
    return whole.permute(0, 2, 3, 1).squeeze(3)


def to_images(pixels: Tensor) -> list[Image.Image]:
    """Convert a batch of whole grey levels, shaped (n, channels, height, width), to PIL images."""
    return [Image.fromarray(values) for values in to_bytes(pixels).numpy(force=True)]


def to_image(pixels: Tensor) -> Image.Image:
    """Convert a batch of exactly one image, in whole grey levels, to a PIL image."""
    if len(pixels) != 1:
        raise ValueError(f"to_image takes a batch of one image, not {len(pixels)}. For several, use to_images.")
    return to_images(pixels)[0]
