"""What every attack yields."""

from dataclasses import dataclass

from PIL import Image

from advlab.networks.description import Probabilities


@dataclass(frozen=True, eq=False)
class Step:
    number: int  # Counted from 1.
    image: Image.Image
    probabilities: Probabilities  # Of that very image.
    checked: bool  # Computed in float32. The last step always is.
    last: bool
    sticker: Image.Image | None = None
    success: bool | None = None  # The judge's word, which only a checked step gets.
