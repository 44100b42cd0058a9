"""The pictures of one public call, each with its goal and budget, and the judged steps that the call yields."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from PIL import Image
from torch import Tensor

from advlab.attacks.goals import Goal
from advlab.networks.base import Network, require_network
from advlab.networks.description import Probabilities
from advlab.photos.arguments import each
from advlab.photos.judging import Budget, judge
from advlab.photos.steps import Step

MID_RUN_TOLERANCE = 0.05

Pictures = Image.Image | Sequence[Image.Image]
# A step at a time for one picture, and a list of steps at a time for a list of pictures.
Steps = Iterator[Any]


def count(image: Pictures) -> int:
    return len(image) if isinstance(image, list | tuple) else 1


@dataclass(frozen=True)
class Batch:
    network: Network
    images: Sequence[Image.Image]
    original: Tensor
    goals: Sequence[Goal]
    budgets: Sequence[Budget | None]
    is_list: bool

    @classmethod
    def of(
        cls, network: Network, image: Pictures, target: Any, label: Any, budgets: Sequence[Budget | None]
    ) -> "Batch":
        """A picture with no target moves away from its label, which is by default the network's prediction."""
        require_network(network)
        original, index = network.pixels(image), network.description.class_index
        aims = list(zip(each("target", target, len(original)), each("label", label, len(original)), strict=True))
        predictions = network.log_probabilities(original).argmax(1).tolist() if (None, None) in aims else []
        goals = [
            Goal(index(target, "target"), targeted=True)
            if target is not None
            else Goal(predictions[row] if label is None else index(label, "label"), targeted=False)
            for row, (target, label) in enumerate(aims)
        ]
        is_list = not isinstance(image, Image.Image)
        return cls(network, [image] if isinstance(image, Image.Image) else image, original, goals, budgets, is_list)

    def unchecked(self, number: int, image: Image.Image, quick: Probabilities, **fields: Any) -> Step:
        """An error in log odds moves p by about p(1 − p) times as much. If that is too far, a reader gets float32's."""
        doubtful = (quick * (1 - quick)).max() * self.network.fast_error > MID_RUN_TOLERANCE
        return Step(number, image, partial(self.network.probabilities, image.copy()) if doubtful else quick, **fields)

    def checked(self, row: int, number: int, image: Image.Image, exact: Probabilities, **fields: Any) -> Step:
        judgement = judge(self.images[row], image, exact, self.goals[row], self.budgets[row])
        if not judgement.within_budget:
            raise RuntimeError(f"The attack has left its budget of {self.budgets[row]}. This is a fault in advlab.")
        return Step(number, image, exact, checked=True, success=judgement.success, **fields)

    def steps(self, rounds: Iterable[Sequence[Step]]) -> Steps:
        """A picture whose run has ended keeps its last step, until all have."""
        ended: dict[int, Step] = {}
        for steps in rounds:
            ended = {row: step for row, step in enumerate(steps) if step.last} | ended
            yield [ended.get(row, step) for row, step in enumerate(steps)] if self.is_list else steps[0]
            if len(ended) == len(steps):
                return
