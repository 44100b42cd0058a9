"""Everything that decides a run. It is the run's identity, its instructions and its Python listing."""

import math
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from advlab import photos
from advlab.photos.labels import class_name
from advlab.photos.pixels import SIDE, ChangeSize, Probabilities, change_size
from advlab.photos.steps import Goal, Step
from advlab.ui import words
from advlab.ui.components.scrubber import deflate
from advlab.ui.photo_lab.pictures import Picture
from advlab.ui.photo_lab.subject import Subject

MOST_STEPS = 200


@dataclass(frozen=True, eq=False)
class Frame:
    """A step as it is kept and sent: the picture is its deflated difference from the original, modulo 256."""

    number: int
    change: bytes
    probabilities: Probabilities
    checked: bool
    size: ChangeSize
    seconds: float
    sticker: Image.Image | None = None

    @classmethod
    def of(cls, step: Step, original: Image.Image, seconds: float) -> "Frame":
        change = deflate(np.asarray(step.image) - np.asarray(original))
        size = change_size(original, step.image)
        return cls(step.number, change, step.probabilities, step.checked, size, seconds, step.sticker)

    def image(self, original: Image.Image) -> Image.Image:
        change = np.frombuffer(zlib.decompress(self.change), np.uint8).reshape(SIDE, SIDE, 3)
        return Image.fromarray(np.asarray(original) + change)

    @property
    def nbytes(self) -> int:
        return len(self.change) + self.probabilities.nbytes + (4 * self.sticker.width**2 if self.sticker else 0)


@dataclass(frozen=True)
class Recipe:
    picture: Picture
    subject: Subject
    attack: str  # The name of a function in advlab.photos.
    pairs: tuple[tuple[str, Any], ...]
    companions: tuple[Picture, ...] = ()  # Other pictures that a sticker learns on.

    @classmethod
    def of(cls, picture: Picture, subject: Subject, attack: str, **arguments: Any) -> "Recipe":
        return cls(picture, subject, attack, tuple(sorted(arguments.items())))

    def changed(self, **arguments: Any) -> "Recipe":
        return replace(self, pairs=tuple(sorted((self.arguments | arguments).items())))

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.pairs)

    @property
    def target(self) -> int | None:
        return self.arguments.get("target")

    @property
    def total(self) -> int:
        return int(self.arguments.get("queries") or self.arguments["steps"])

    @property
    def units(self) -> tuple[str, str]:
        return ("Query", "queries") if self.attack == "query_attack" else ("Step", "steps")

    @property
    def nouns(self) -> tuple[str, str]:
        return self.units[0].lower(), self.units[1]

    @property
    def public(self) -> bool:
        return self.picture.public

    @property
    def method(self) -> str:
        if self.attack != "pgd":
            return {"smallest_change": "Smallest change", "query_attack": "Queries", "sticker": "Sticker"}[self.attack]
        given = self.arguments
        return "PGD, L2" if given.get("norm") == "l2" else "PGD" if "step_size" in given else "FGSM"

    @property
    def aim(self) -> str:
        return "any wrong class" if self.target is None else f"“{class_name(self.target)}”"

    @property
    def budget(self) -> str:
        given = self.arguments
        forms = {
            "epsilon": "length {:g}" if given.get("norm") == "l2" else "ε = {:g}",
            "step_size": "step size {:g}",
            "area": "{:.0%} of the picture",
        }
        parts = [form.format(given[name]) for name, form in forms.items() if name in given]
        parts.append(words.counted(self.total, *self.nouns))
        return ", ".join(parts + ["made to carry over"] * bool(given.get("transfer")))

    def goal(self, label: int) -> Goal:
        return Goal(label, targeted=False) if self.target is None else Goal(self.target, targeted=True)

    def steps(self) -> Iterator[Step]:
        """For the worker alone."""
        image = self.picture.image
        seen = [image, *(other.image for other in self.companions)] if self.companions else image
        yield from getattr(photos, self.attack)(self.subject.build(), seen, **self.arguments)

    def frames(self) -> Iterator[Frame | None]:
        """Every step, unless there are too many: then the first ones, evenly spaced later ones, and the last."""
        stride = 1 if self.total <= MOST_STEPS else math.ceil(2 * self.total / MOST_STEPS)
        seconds, began = 0.0, time.perf_counter()
        for step in self.steps():
            seconds += time.perf_counter() - began
            kept = step.last or step.number < MOST_STEPS / 2 or step.number % stride == 0
            yield Frame.of(step, self.picture.image, seconds) if kept else None
            began = time.perf_counter()

    def result(self) -> Iterator[Frame | None]:
        """Only the last step, for a run that nobody watches."""
        return (Frame.of(step, self.picture.image, 0) if step.last else None for step in self.steps())

    def code(self, last_step: int | None = None) -> str:
        def picture_code(picture: Picture) -> str:
            call = f'sample("{picture.sample}"' if picture.sample else 'read_image("your_picture.jpg"'
            return f"photos.{call}{', crop=True' * picture.crop})"

        pictures = ", ".join(map(picture_code, (self.picture, *self.companions)))
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.pairs)
        lines = [
            "from advlab import photos",
            "",
            f"image = {f'[{pictures}]' if self.companions else pictures}",
            f"network = {self.subject.code()}",
            f"for step in photos.{self.attack}(network, image, {arguments}):",
            "    print(step.number, photos.class_name(step.probabilities.argmax()), step.probabilities.max())",
            *([f"    if step.number == {last_step}:", "        break"] if last_step else []),
            'step.image.save("adversarial.png")',
        ]
        return "\n".join(lines) + "\n"


@dataclass(frozen=True, eq=False)
class Outcome:
    """One step of an ended run, judged in float32."""

    recipe: Recipe
    label: int  # What the subject made of the clean picture.
    frame: Frame
    picture: Picture
    final: bool  # The last step of a run that was not stopped.

    @property
    def image(self) -> Image.Image:
        return self.picture.image

    @property
    def aimless(self) -> bool:
        return self.recipe.target == self.label

    @property
    def succeeded(self) -> bool:
        return self.recipe.goal(self.label).met(self.frame.probabilities)
