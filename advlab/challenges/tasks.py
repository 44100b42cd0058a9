"""The challenges: what each asks, how a picture is scored, and the best value known."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from advlab import ASSETS, digits
from advlab.attacks.goals import Goal
from advlab.digits import exact, training
from advlab.digits.data import Pixels
from advlab.digits.specimen import Specimen
from advlab.networks.imagenet import SOMBRERO, TOASTER
from advlab.photos import judging
from advlab.photos.images import read_image
from advlab.photos.judging import Budget
from advlab.photos.pixels import change_size, difference
from advlab.server import pictures
from advlab.server.outcomes import Predict
from advlab.server.pictures import Picture
from advlab.server.victims import Victim

LARGEST, PIXELS, VALUES, LENGTH = "grey levels", "pixels", "colour values", "in L2"


@dataclass(frozen=True)
class DigitTask:
    title: str
    brief: str
    unit: str
    index: int
    target: int | None = None
    model: Callable[[], digits.Lab] = digits.load
    best_is = "provably best"

    @property
    def digit(self) -> Specimen:
        return Specimen.pick(self.model(), self.index)

    def score(self, pixels: Pixels) -> float:
        change = pixels.astype(int) - self.digit.image
        return float(np.count_nonzero(change) if self.unit == PIXELS else np.abs(change).max())

    def judged(self, pixels: Pixels) -> float | None:
        """The score of a try, or None if it does not solve the task."""
        digit = self.digit
        return self.score(pixels) if Goal.of(self.target, digit.label).met(digit.lab.probabilities(pixels)[0]) else None

    def best(self) -> float:
        digit = self.digit
        if self.unit == PIXELS:
            return exact.fewest_pixels(digit.lab.weights, digit.image, digit.label)
        return math.ceil(digit.least_epsilon(self.target))


@dataclass(frozen=True)
class PhotoTask:
    """ResNet-34 is attacked, and `judge` must be fooled. The best picture known ships as `name`.png."""

    title: str
    brief: str
    unit: str
    name: str
    picture: str
    target: int | None
    judge: Victim = Victim()  # noqa: RUF009
    budget: Budget | None = None
    best_is = "best known"

    def goal(self, predict: Predict) -> Goal:
        return Goal.of(self.target, int(predict(self.judge, pictures.sample(self.picture)).argmax()))

    def judged(self, picture: Picture, predict: Predict) -> float | None:
        """The score of a try, or None if it does not solve the task."""
        original, answer = pictures.sample(self.picture).image, predict(self.judge, picture)
        solved = judging.judge(original, picture.image, answer, self.goal(predict), self.budget).success
        return self.score(picture.image) if solved else None

    def score(self, image: Image.Image) -> float:
        original = pictures.sample(self.picture).image
        if self.unit == VALUES:
            return float(np.count_nonzero(difference(original, image)))
        size = change_size(original, image)
        return round(size.length, 3) if self.unit == LENGTH else size.largest

    def best_picture(self) -> Image.Image:
        return read_image(ASSETS / "challenges" / f"{self.name}.png")

    def best(self) -> float:
        return self.score(self.best_picture())


TASKS: dict[str, DigitTask | PhotoTask] = {
    "flip": DigitTask("Flip a digit", "Make the model misread this 6, with the least ε.", LARGEST, 20),
    "eight": DigitTask("Make a 1 an 8", "Make the model read this 1 as an 8, with the least ε.", LARGEST, 4, 8),
    "pixels": DigitTask("A few pixels", "Make the model misread this 3 by changing the fewest pixels.", PIXELS, 30),
    "robust": DigitTask(
        "The robust model",
        "Flip this 7 for the model that was trained on its worst case, with the least ε.",
        LARGEST,
        28,
        model=lambda: training.shipped()["robust_epsilon", 16],
    ),
    "toaster": PhotoTask(
        "A toaster at ε = 1",
        "Make the cat a toaster at ε = 1, changing the fewest colour values.",
        VALUES,
        "toaster",
        "cat",
        TOASTER,
        budget=Budget("linf", 1),
    ),
    "witness": PhotoTask(
        "A network you didn't touch",
        "Attack ResNet-34 so that ResNet-50 no longer sees an espresso, with the least ε.",
        LARGEST,
        "witness",
        "coffee",
        None,
        Victim(("resnet50",)),
    ),
    "jpeg": PhotoTask(
        "Through JPEG",
        "Make the sign a sombrero even after JPEG at quality 75, with the least ε.",
        LARGEST,
        "jpeg",
        "stop_sign",
        SOMBRERO,
        Victim(defence=("jpeg", 75)),
    ),
    "shortest": PhotoTask(
        "The shortest change",
        "Make the sign a sombrero with the shortest change (L2, on the 0–1 scale).",
        LENGTH,
        "shortest",
        "stop_sign",
        SOMBRERO,
    ),
}
