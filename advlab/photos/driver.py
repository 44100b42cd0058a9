"""The one driver of attacks: it checks the arguments, makes a batch of the images, and judges each step.

An attack method only computes. It is given a `Batch`, and yields the pixels of each step. Those in `advlab.attacks`
yield them with the point at which they evaluated the network, so that the driver need not evaluate it again.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from inspect import Parameter, signature
from typing import Any

import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from advlab.attacks import losses
from advlab.attacks.arguments import each, require, require_a_grey_level, require_norm
from advlab.attacks.budgets import Ball, ball_around
from advlab.attacks.goals import Goal
from advlab.attacks.gradients import Point
from advlab.networks.base import Network, require_network
from advlab.networks.description import Probabilities
from advlab.photos.judging import Budget, judge
from advlab.photos.network import to_bytes
from advlab.photos.steps import Step

MID_RUN_TOLERANCE = 0.05

Images = Image.Image | Sequence[Image.Image]
# A step at a time for one image, and a list of steps at a time for a list of images.
Steps = Iterator[Any]
# What an attack method yields for each step: pixels in grey levels, alone or with the point that has their logits.
Iterates = Iterable[Tensor | tuple[Tensor, Point]]
# It gives an array with a row for each image. Until it is called, the host need not wait for a GPU.
Fetch = Callable[[], NDArray[Any]]


def attack(method: Callable[..., Iterates]) -> Callable[..., Steps]:
    """Make a public attack, which is called as `photos.pgd` is, from a function that only computes.

    Args:
        method: It takes a `Batch`, `steps` and any options of its own, and yields the batch's pixels, in grey levels,
            once for each step. Pixels outside the budget are projected back into it, and are rounded to 8 bits.

    Returns:
        A function of `(network, image, target=None, epsilon=8, steps=10, *, label=None, norm="linf", stop_at=None)`
        and those options. It takes one image or a list of them, and yields judged steps.
    """

    if "steps" not in (parameters := signature(method).parameters):
        raise ValueError(f"{method.__name__} must take a batch and `steps`, as in {method.__name__}(batch, steps).")
    usual_steps = 10 if parameters["steps"].default is Parameter.empty else parameters["steps"].default

    def call(
        network: Network,
        image: Images,
        target: Any = None,
        epsilon: Any = 8,
        steps: int = usual_steps,
        *,
        label: Any = None,
        norm: str = "linf",
        stop_at: float | None = None,
        **options: Any,
    ) -> Steps:
        batch = Batch.of(network, image, target, label, budgets(image, epsilon, norm))
        return batch.run(method(batch, steps=steps, **options), steps, stop_at)

    for name in ("__module__", "__name__", "__qualname__", "__doc__"):  # help() keeps the arguments above.
        setattr(call, name, getattr(method, name))
    return call


def count(image: Images) -> int:
    """Return the number of images in a call: the length of a list, and otherwise 1."""
    return len(image) if isinstance(image, list | tuple) else 1


def budgets(image: Images, epsilon: Any, norm: Any) -> list[Budget]:
    """Validate ε and the norm, and return a budget for each image. ε is one value for all, or one for each."""
    require_norm(norm)
    sizes = each("epsilon", epsilon, count(image))
    for size in sizes:
        require("epsilon", size, 0)
        require_a_grey_level(size, norm)
    return [Budget(norm, size) for size in sizes]


@dataclass(frozen=True)
class Batch:
    """The images of one call, each with its goal and its budget.

    Attributes:
        network: The network under attack. `network.surrogate` is what a gradient attack differentiates.
        original: The clean images in grey levels, shaped (n, channels, height, width).
        goals: For each image, the class to reach or to leave.
    """

    network: Network
    images: Sequence[Image.Image]
    original: Tensor
    goals: Sequence[Goal]
    budgets: Sequence[Budget | None]
    is_list: bool

    @classmethod
    def of(cls, network: Network, image: Images, target: Any, label: Any, budgets: Sequence[Budget | None]) -> "Batch":
        """Validate a call's arguments and make its batch.

        An image with no target moves away from its label, which is by default the network's prediction.
        """
        require_network(network)
        original, index = network.pixels(image), network.description.class_index
        pairs = list(zip(each("target", target, len(original)), each("label", label, len(original)), strict=True))
        predictions = network.log_probabilities(original).argmax(1).tolist() if (None, None) in pairs else []
        goals = [
            Goal(index(target, "target"), targeted=True)
            if target is not None
            else Goal(predictions[row] if label is None else index(label, "label"), targeted=False)
            for row, (target, label) in enumerate(pairs)
        ]
        is_list = not isinstance(image, Image.Image)
        return cls(network, [image] if isinstance(image, Image.Image) else image, original, goals, budgets, is_list)

    @cached_property
    def ball(self) -> Ball:
        """The set of images that the budgets allow, with its projection and its rounding."""
        limits = [budget for budget in self.budgets if budget]
        return ball_around(self.original, limits[0].norm, [budget.size for budget in limits])

    @property
    def loss(self) -> losses.Loss:
        """A function from logits to one number for each image, which falls as that image's goal comes nearer."""
        return losses.for_goals(self.goals)

    def run(self, iterates: Iterates, steps: int, stop_at: float | None = None, *, own_logits: bool = True) -> Steps:
        """Turn a method's iterates into judged steps.

        Pass `own_logits=False` if the method evaluated something other than the network itself, such as randomly
        resized images. The logits that it yields are then ignored.
        """
        require("steps", steps, 1, whole=True)
        require("stop_at", stop_at or 0, 0, 1)
        return self.steps(self._rounds(iterates, steps, stop_at, own_logits and not self.network.is_random))

    def _rounds(self, iterates: Iterates, steps: int, stop_at: float | None, own_logits: bool) -> Iterator[list[Step]]:
        pixels, number = self.original, 0
        for number, iterate in enumerate(iterates, 1):
            pixels, point = iterate if isinstance(iterate, tuple) else (self._allowed(iterate), None)
            yield self._round(number, pixels, point if own_logits else None, stop_at, is_last=number == steps)
        yield self._round(max(number, 1), pixels, None, stop_at, is_last=True)  # The method has ended early.

    def _allowed(self, pixels: Tensor) -> Tensor:
        if not isinstance(pixels, Tensor) or pixels.shape != self.original.shape or not pixels.isfinite().all():
            raise ValueError(
                f"An attack must yield a tensor of finite grey levels shaped {tuple(self.original.shape)}."
            )
        return self.ball.round(self.ball.project(pixels.detach()))

    def _round(
        self, number: int, pixels: Tensor, point: Point | None, stop_at: float | None, *, is_last: bool
    ) -> list[Step]:
        """A step in mid-run may come from reduced precision. One that may end a run is judged in float32."""
        whole, found = to_bytes(pixels), {}
        arrays = cache(partial(whole.numpy, force=True))
        if not is_last:
            estimates = self.estimates(pixels, point)
            for row, goal in enumerate(self.goals):
                if stop_at is None or not (estimates is None or goal.met(estimates()[row], stop_at)):
                    found[row] = self.unchecked(number, arrays, estimates, row)

        if images := {row: Image.fromarray(arrays()[row]) for row in range(len(whole)) if row not in found}:
            for (row, image), exact in zip(images.items(), self.network.probabilities([*images.values()]), strict=True):
                step = self.checked(row, number, image, exact)
                is_confident = bool(step.success) and self.goals[row].met(exact, stop_at or 0)
                found[row] = replace(step, last=is_last or is_confident)
        return [found[row] for row in range(len(whole))]

    @torch.no_grad()
    def estimates(self, pixels: Tensor, point: Point | None = None) -> Fetch | None:
        """Compute the images' probabilities by the fast path. Return None if the network has no quick estimate."""
        if math.isinf(self.network.fast_error):
            return None
        logits = point.logits if point else self.network.fast_logits(pixels / 255)
        return cache(partial(logits.softmax(1).numpy, force=True))

    def unchecked(self, number: int, arrays: Fetch, estimates: Fetch | None, row: int = 0, **fields: Any) -> Step:
        """Make a step of one row of some 8-bit images and their estimates, without judging it.

        An error in log odds moves a probability p by about p(1 − p) times as much. If that could exceed the tolerance,
        the step computes its probabilities again in float32 when they are first read.
        """
        network, error = self.network, self.network.fast_error

        def image() -> Image.Image:
            return Image.fromarray(arrays()[row])

        def probabilities() -> Probabilities:
            quick: Probabilities | None = estimates()[row] if estimates else None
            if quick is None or (quick * (1 - quick)).max() * error > MID_RUN_TOLERANCE:
                return network.probabilities(image())
            return quick

        return Step(number, image, probabilities, **fields)

    def checked(self, row: int, number: int, image: Image.Image, exact: Probabilities, **fields: Any) -> Step:
        """Judge the image of one row from its float32 probabilities, `exact`, and make its step."""
        goal = self.goals[row]
        judgement = judge(self.images[row], image, exact, goal, self.budgets[row])
        if not judgement.within_budget:
            raise RuntimeError(f"The attack has left its budget of {self.budgets[row]}. This is a fault in advlab.")
        success = judgement.success and all(goal.met(other.probabilities(image)) for other in self.network.variants)
        return Step(number, image, exact, checked=True, success=success, **fields)

    def steps(self, rounds: Iterable[Sequence[Step]]) -> Steps:
        """Yield each round as the caller expects it. An image whose run has ended keeps its last step until all end."""
        ended: dict[int, Step] = {}
        for steps in rounds:
            ended = {row: step for row, step in enumerate(steps) if step.last} | ended
            yield [ended.get(row, step) for row, step in enumerate(steps)] if self.is_list else steps[0]
            if len(ended) == len(steps):
                return
