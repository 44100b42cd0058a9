"""A sticker with what it aims for, and the PNG in which it is saved and stored."""

import json
from dataclasses import dataclass, field
from functools import cache
from io import BytesIO

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from advlab.photos import samples
from advlab.photos.labels import class_names
from advlab.photos.pixels import SIDE, with_sticker
from advlab.ui.photo_lab.pictures import Picture
from advlab.ui.photo_lab.recipe import Outcome

KEYWORD = "advlab.sticker"
_NOT_OURS = "Load the PNG that “Save it” gave, as it was."


@dataclass(frozen=True)
class Sticker:
    patch: Picture
    target: int
    learnt_on: frozenset[str] = field(compare=False, repr=False)  # Samples by name, and other pictures by digest.

    @property
    def image(self) -> Image.Image:
        return self.patch.image

    @property
    def public(self) -> bool:
        return self.patch.public

    def has_seen(self, picture: Picture) -> bool:
        return _name(picture) in self.learnt_on

    def on(self, picture: Picture, centre: tuple[float, float]) -> Picture:
        scene = picture.changed_to(with_sticker(picture.image, self.image, centre))
        return scene if self.public else scene.private()

    def png(self) -> bytes:
        file, notes = BytesIO(), PngInfo()
        notes.add_text(KEYWORD, json.dumps({"version": 1, "target": self.target, "learnt_on": sorted(self.learnt_on)}))
        self.image.save(file, "PNG", pnginfo=notes)
        return file.getvalue()


def _name(picture: Picture) -> str:
    return picture.sample or picture.digest


@cache
def ready(name: str) -> Sticker:
    patch = Picture.of(samples.ready_sticker(name), name)
    return Sticker(patch, samples.STICKERS[name], frozenset(samples.STICKER_LESSONS))


def learnt(outcome: Outcome) -> Sticker:
    recipe = outcome.recipe
    assert outcome.frame.sticker is not None
    assert recipe.target is not None
    seen = frozenset(map(_name, (recipe.picture, *recipe.companions)))
    return Sticker(Picture.of(outcome.frame.sticker), recipe.target, seen)


def read(data: bytes) -> Sticker:
    try:
        image = Image.open(BytesIO(data), formats=["PNG"])
        if fits := image.width == image.height <= SIDE:
            image.load()
    except Exception as error:  # Pillow has several exceptions for a broken file.
        raise ValueError(f"The file is not a PNG, or it is cut short. {_NOT_OURS}") from error
    if not fits:
        raise ValueError(f"A sticker is a square of at most {SIDE} pixels a side, and this is not. {_NOT_OURS}")
    try:
        notes = json.loads(image.info[KEYWORD])
        target, seen = range(len(class_names())).index(notes["target"]), frozenset(map(str, notes["learnt_on"]))
    except (ValueError, KeyError, TypeError):
        raise ValueError(
            f"This PNG doesn't say which class it aims for. Editors and chat apps strip that. {_NOT_OURS}"
        ) from None
    return Sticker(Picture.of(image.convert("RGB")), target, seen)
