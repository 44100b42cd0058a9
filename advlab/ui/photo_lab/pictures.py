"""Choosing a picture: a sample, an upload or the camera. A visitor's own is kept by their tab."""

import hashlib
import json
from base64 import b64decode, b64encode
from dataclasses import dataclass, field, replace
from functools import cache

import streamlit as st
from PIL import Image

from advlab.photos import images, samples
from advlab.ui import markup, storage, uploads
from advlab.ui.fields import Choice, Flag
from advlab.ui.links import Link

OWN = "own"


class PhotoLink(Link):
    picture = Choice(
        "stop_sign", {name: sample.title for name, sample in samples.SAMPLES.items()} | {OWN: "Your picture"}
    )
    crop = Flag(False)


@dataclass(frozen=True)
class Picture:
    digest: str
    sample: str | None
    crop: bool
    image: Image.Image = field(compare=False, repr=False)

    @classmethod
    def of(cls, image: Image.Image, sample: str | None = None, crop: bool = False) -> "Picture":
        return cls(hashlib.sha256(image.tobytes()).hexdigest(), sample, crop, image)

    @property
    def public(self) -> bool:
        return self.sample is not None

    def changed_to(self, image: Image.Image) -> "Picture":
        """A picture made from this one, which is as private as it is."""
        return self.of(image, self.sample, self.crop)

    def private(self) -> "Picture":
        return replace(self, sample=None)


@cache
def sample(name: str, crop: bool = False) -> Picture:
    return Picture.of(samples.sample(name, crop=crop), name, crop)


Views = dict[bool, Picture]  # By whether they are cropped.
_VIEW_NAMES = {False: "whole", True: "square"}


def read(data: bytes) -> Views:
    views = images.read_views(data, list(_VIEW_NAMES))
    return {crop: Picture.of(view, crop=crop) for crop, view in zip(_VIEW_NAMES, views, strict=True)}


def _encode(views: Views) -> str:
    files = {_VIEW_NAMES[crop]: b64encode(markup.png(view.image)).decode() for crop, view in views.items()}
    return json.dumps({"version": 1, "views": files})


def _decode(text: str) -> Views:
    files = json.loads(text)["views"]
    return {
        crop: Picture.of(images.read_image(b64decode(files[name])), crop=crop) for crop, name in _VIEW_NAMES.items()
    }


def stored(name: str) -> storage.Stored[Views]:
    return storage.Stored(f"advlab.{name}", "tab", {}, _encode, _decode)


_own = stored("picture")


def choose(*, camera: bool = False) -> Picture:
    name, crop = PhotoLink.picture.value, PhotoLink.crop.value
    own = storage.wait_for(_own) if name == OWN else _own.value
    picture = sample(name, crop) if name != OWN else own.get(crop) or sample(PhotoLink.picture.default, crop)
    credit = samples.SAMPLES[picture.sample].credit if picture.sample else None
    PhotoLink.picture.select("Picture", without=() if own else (OWN,), filter_mode=None, help=credit)
    if name == OWN and not own:
        st.info("A link carries nobody's own picture. Upload yours: meanwhile, here is the stop sign.")
    uploads.upload("picture", "Upload a picture", _take, camera=camera)
    # The switch is on the first step, and follows the picture to every view in which it is on.
    if camera or crop:
        PhotoLink.crop.toggle("Crop to a square")
    return picture


def _take(data: bytes) -> None:
    _own.set(read(data))
    PhotoLink.picture.set(OWN)
