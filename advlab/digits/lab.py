"""A linear model with its test digits: the object that notebooks and pages work with."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike

from advlab import ASSETS
from advlab.digits import attacks, exact, model, sweep
from advlab.digits.data import PIXELS, Classes, Digits, Floats, Pixels, split
from advlab.digits.saliency import saliency_attack


@dataclass(frozen=True, eq=False)
class Lab:
    """ε is in grey levels. `targets` gives a digit for each image, or one for all.

    Under "strict" rules no pixel moves by more than ε or leaves 0-255. "classic" rules are
    ε · g / max(g) without clipping, for "gradient" and "sign".
    """

    weights: Floats
    images: Digits
    labels: Digits
    numbers: Classes | None = None  # For a few of the test digits, which they are: each has its own noise.

    @cached_property
    def _seeds(self) -> Classes:
        return np.arange(len(self.images)) if self.numbers is None else self.numbers

    def with_digits(self, images: ArrayLike, labels: ArrayLike) -> "Lab":
        """The same model on other 8-bit digits, such as a drawn one."""
        pixels = np.asarray(images).reshape(-1, PIXELS)
        if not np.isin(pixels, range(256)).all():
            raise ValueError("Digits must have whole pixel values from 0 to 255.")
        return Lab(self.weights, pixels.astype(np.uint8), checked_digits(labels, len(pixels), "labels"))

    def logits(self, images: ArrayLike) -> Floats:
        pixels = np.asarray(images)
        if pixels.shape[-1:] != (PIXELS,) and pixels.shape[-2:] != (28, 28):
            raise ValueError(f"Digits must be shaped (n, 784) or (n, 28, 28), not {pixels.shape}.")
        pixels = pixels.reshape(-1, PIXELS)
        return np.concatenate([model.logits(self.weights, pixels[rows]) for rows in model.chunks(len(pixels))])

    def probabilities(self, images: ArrayLike) -> Floats:
        return model.softmax(self.logits(images))

    def predict(self, images: ArrayLike) -> Classes:
        return np.asarray(self.logits(images).argmax(1))

    @cached_property
    def _clean_logits(self) -> Floats:
        return self.logits(self.images)

    @cached_property
    def predictions(self) -> Classes:
        """What the model takes each unattacked digit for."""
        return np.asarray(self._clean_logits.argmax(1))

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.predictions == self.labels))

    def attack(
        self,
        method: str,
        epsilon: float,
        *,
        targets: ArrayLike | None = None,
        rules: str = "strict",
        only: Classes | None = None,
    ) -> Floats:
        """Every digit after the attack, as floats, or `only` those at these indices."""
        if only is not None:
            aims = self._checked(method, epsilon, targets, rules)
            few = Lab(self.weights, self.images[only], self.labels[only], self._seeds[only])
            return few.attack(method, epsilon, targets=None if aims is None else aims[only], rules=rules)
        result = np.empty(self.images.shape, np.float32)
        for rows, attacked in self._attacked(method, epsilon, targets, rules):
            result[rows] = attacked
        return result

    def attacked_readings(
        self,
        method: str,
        epsilon: float,
        *,
        targets: ArrayLike | None = None,
        rules: str = "strict",
        judge: "Lab | None" = None,
    ) -> Classes:
        """What each attacked digit is taken for, by this model or by a `judge` that was not attacked."""
        predictions = np.empty(len(self.images), np.intp)
        for rows, attacked in self._attacked(method, epsilon, targets, rules):
            predictions[rows] = (judge or self).predict(attacked)
        return predictions

    def fooling_counts(
        self, method: str, epsilon: float, *, targets: ArrayLike | None = None, rules: str = "strict"
    ) -> Classes:
        """True digit by fooled digit. It counts digits that were misread already, too."""
        return mistakes(self.labels, self.attacked_readings(method, epsilon, targets=targets, rules=rules))

    def accuracy_curve(
        self,
        method: str,
        epsilons: Iterable[float],
        *,
        targets: ArrayLike | None = None,
        rules: str = "strict",
    ) -> Floats:
        """The share of digits still read correctly, for each ε."""
        grid, order = np.unique(np.fromiter(epsilons, np.float32), return_inverse=True)
        aims = self._checked(method, grid, targets, rules)
        correct = np.zeros(len(grid))
        if not len(grid):
            return correct
        if method == "optimal":
            for label, members in self._by_label():
                correct += sweep.certified(self.weights, self.images[members], label, grid).sum(1)
        else:
            for rows, direction in self.directions(method, aims, rules):
                if rules == "classic":
                    changes: Floats = grid[:, None, None] * (self.weights @ direction.T)
                else:
                    changes = sweep.logit_changes(self.weights, self.images[rows], direction, grid)
                changes += self._clean_logits[rows].T.copy()
                correct += sweep.wins(changes, self.labels[rows]).sum(1)
        return correct[order] / len(self.images)

    def saliency_curve(self, pixels: int, *, targets: ArrayLike | None = None) -> Floats:
        """Accuracy under JSMA after 0, 1, ... `pixels` changed pixels."""
        aims = None if targets is None else checked_digits(targets, len(self.images), "targets")
        correct = np.zeros(pixels + 1)
        for rows in model.chunks(len(self.images)):
            labels = self.labels[rows]
            run = saliency_attack(self.weights, self.images[rows], labels, None if aims is None else aims[rows], pixels)
            correct += [np.count_nonzero(predictions == labels) for _, predictions in run]
        return correct / len(self.images)

    def directions(self, method: str, targets: Classes | None, rules: str) -> Iterator[tuple[slice, Floats]]:
        """The direction of a one-step attack, a chunk of digits at a time."""
        for rows in model.chunks(len(self.images)):
            images, labels = self.images[rows], self.labels[rows]
            if method == "noise":
                yield rows, attacks.random_signs(self._seeds[rows])
            else:
                aims = None if targets is None else targets[rows]
                yield rows, attacks.direction(method, self.weights, images, labels, aims, rules, sweep.sign)

    def _attacked(
        self, method: str, epsilon: float, targets: ArrayLike | None, rules: str
    ) -> Iterator[tuple[slice | Classes, Floats]]:
        aims = self._checked(method, epsilon, targets, rules)
        if method == "optimal":
            for label, members in self._by_label():
                yield members, exact.worst_case(self.weights, self.images[members], label, epsilon)
        else:
            for rows, direction in self.directions(method, aims, rules):
                yield rows, attacks.move(self.images[rows], direction, epsilon, rules)

    def _by_label(self) -> Iterator[tuple[int, Classes]]:
        for label in np.unique(self.labels).tolist():
            members = np.flatnonzero(self.labels == label)
            for rows in model.chunks(len(members)):
                yield label, members[rows]

    def _checked(self, method: str, epsilons: ArrayLike, targets: ArrayLike | None, rules: str) -> Digits | None:
        """Refuse a request that has no meaning, and return its targets as one digit for each image."""
        if method not in attacks.METHODS:
            raise ValueError(f"Unknown method {method!r}. Choose from {', '.join(attacks.METHODS)}.")
        if rules not in ("strict", "classic"):
            raise ValueError(f'Unknown rules {rules!r}. Choose "strict" or "classic".')
        if rules == "classic" and method not in attacks.CLASSIC_METHODS:
            raise ValueError('Classic rules apply to "gradient" and "sign" only.')
        if not np.all(np.isfinite(epsilons) & np.greater_equal(epsilons, 0)):
            raise ValueError("ε must be a number of grey levels, zero or more.")
        if targets is None:
            return None
        if method == "optimal":
            raise ValueError('Targeted "optimal" is a linear programme for each digit: use least_epsilon().')
        return checked_digits(targets, len(self.images), "targets")

    def least_epsilon(self, image: Digits, target: int) -> float:
        """The least ε at which any attack can make one digit read as the target."""
        return exact.least_epsilon(self.weights, np.ravel(image), int(checked_digits(target, 1, "target")[0]))


@cache
def load() -> Lab:
    """The shipped model with the 16,800 test digits."""
    weights = np.load(ASSETS / "digits/weights.npy").astype(np.float32)
    weights.flags.writeable = False
    return Lab(weights, *split("test"))


def mistakes(labels: Pixels, predictions: Pixels) -> Classes:
    """Counts by true digit and prediction, with a zero diagonal."""
    wrong = labels != predictions
    return np.bincount(10 * labels[wrong] + predictions[wrong], minlength=100).reshape(10, 10)


def checked_digits(values: ArrayLike, count: int, name: str) -> Digits:
    digits = np.asarray(values)
    if digits.shape not in ((), (count,)) or not np.isin(digits, range(10)).all():
        raise ValueError(f"{name} must be one digit from 0 to 9, or one for each of the {count} images.")
    return np.broadcast_to(digits.astype(np.uint8), count)
