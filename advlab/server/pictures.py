"""A picture with where it came from, which decides whether what is computed from it may be shared."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cache

from PIL import Image

from advlab.networks.description import Description
from advlab.networks.imagenet import IMAGENET
from advlab.photos import samples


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
def sample(name: str, crop: bool = False, network: Description = IMAGENET) -> Picture:
    return Picture.of(network.read(samples.path(name), crop=crop), name, crop)


def is_public(key: Hashable) -> bool:
    """Whether what follows from this may be shared between visitors: not if any picture in it is someone's own."""
    return all(map(is_public, key)) if isinstance(key, tuple) else bool(getattr(key, "public", True))
