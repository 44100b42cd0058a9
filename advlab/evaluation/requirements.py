"""`--require`: the robust accuracies on which a release is gated."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from advlab.evaluation.datasets import MODEL_LABELLED
from advlab.evaluation.report import Report


class Requirement(NamedTuple):
    """The least robust accuracy, from 0 to 1, at one ε."""

    epsilon: float
    accuracy: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        """Read a requirement that is written as "8:0.6"."""
        number = r"(\d+\.?\d*|\.\d+)"
        if not (found := re.fullmatch(f"{number}:{number}", text)) or float(found[2]) > 1:
            raise ValueError(f"--require takes an ε and an accuracy from 0 to 1, as in 8:0.6, not {text!r}.")
        return cls(float(found[1]), float(found[2]))


def failures(report: Report, requirements: Sequence[Requirement]) -> Iterator[str]:
    """Yield each reason why a report fails. A warning fails it too, since the figures may then be too high."""
    for epsilon, least in requirements:
        if (share := report.accuracy(epsilon)).value < least:
            yield f"At ε = {epsilon:g} the accuracy is {share.value:.2%} ({share.tally}), and {least:.1%} is required."
    if report.dataset.labelled == MODEL_LABELLED:
        yield "The images have no labels, so even a model that gives every image the same class would pass."
    yield from (f"There is a warning: {warning}" for warning in report.warnings)
