"""What an evaluation found: accuracies with their intervals, the examples, and any reason to doubt them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from advlab.evaluation import doubts
from advlab.evaluation.datasets import MODEL_LABELLED, Dataset, Skipped
from advlab.evaluation.results import ATTACKS, Result, Settings
from advlab.networks.description import Description

Z = 1.959964  # Of the normal distribution, for 95%.
UPPER_BOUND = "Robust accuracy is an upper bound: a stronger attack may break more pictures, and none can break fewer."


class Share(NamedTuple):
    hits: int
    total: int

    @property
    def value(self) -> float:
        return self.hits / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays honest at none and at all."""
        middle = (self.hits + Z**2 / 2) / (self.total + Z**2)
        reach = Z * math.sqrt(self.hits * (1 - self.value) + Z**2 / 4) / (self.total + Z**2)
        return middle - reach if self.hits else 0.0, middle + reach if self.hits < self.total else 1.0

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.value:.1%} ({low:.1%} to {high:.1%})"


@dataclass(frozen=True, repr=False)
class Report:
    network: Description
    settings: Settings
    dataset: Dataset
    results: Sequence[Result]
    unreadable: Sequence[Skipped] = ()

    def accuracy(self, epsilon: float = 0, label: int | None = None) -> Share:
        """Of all pictures, or of one class's. ε = 0 is the clean accuracy."""
        if epsilon and epsilon not in self.settings.epsilons:
            raise ValueError(f"ε = {epsilon} was not evaluated. Choose from {self.settings.epsilons}.")
        return _share([result for result in self.results if label in (None, result.label)], epsilon)

    @property
    def epsilons(self) -> tuple[float, ...]:
        """With 0 for the clean pictures."""
        return tuple(sorted({0, *self.settings.epsilons}))

    @property
    def clean(self) -> float:
        return self.accuracy().value

    @property
    def robust(self) -> dict[float, float]:
        return {epsilon: self.accuracy(epsilon).value for epsilon in self.settings.epsilons}

    @property
    def certified(self) -> dict[float, float] | None:
        """A lower bound on robust accuracy, by interval bounds. None for L2, and where a layer has no rule."""
        proved = [result.proved_up_to for result in self.results]
        if None in proved:
            return None
        right = [result.proved_up_to or 0 for result in self.results if result.correct]
        return {size: sum(largest >= size for largest in right) / len(proved) for size in self.settings.epsilons}

    @property
    def intervals(self) -> dict[float, tuple[float, float]]:
        return {epsilon: self.accuracy(epsilon).interval for epsilon in self.epsilons}

    @property
    def by_class(self) -> dict[int, dict[float, Share]]:
        members = defaultdict(list)
        for result in self.results:
            members[result.label or 0].append(result)
        return {label: {size: _share(members[label], size) for size in self.epsilons} for label in sorted(members)}

    @property
    def added(self) -> dict[float, dict[str, int]]:
        """How many pictures each attack broke that those before it had not."""
        found = {}
        for epsilon in self.epsilons:
            counts = Counter(first.attack for result in self.results if (first := result.first_break(epsilon)))
            found[epsilon] = {attack: counts[attack] for attack in ATTACKS}
        return found

    @property
    def examples(self) -> Mapping[float, NDArray[np.uint8]]:
        """For each ε, a row for each of `results`: its example, or the original where none was found."""
        return _Examples(self)

    @property
    def skipped(self) -> list[Skipped]:
        return [*self.dataset.skipped, *self.unreadable]

    @property
    def warnings(self) -> list[str]:
        classes = None if self.dataset.labelled == MODEL_LABELLED else self.network.classes
        found = doubts.about(self.results, self.settings.epsilons, classes, len(self.skipped))
        if (done := len(self.results) + len(self.unreadable)) < len(self.dataset.items):
            found.append(f"It was stopped after the first {done} of {len(self.dataset.items)} pictures.")
        return found

    def original(self, result: Result) -> Image.Image:
        return self.network.read(self.dataset.items[result.index].source())

    def most_fragile(self, count: int, epsilon: float = math.inf) -> list[Result]:
        """Those broken within this ε, the least first."""
        broken = [result for result in self.results if result.first_break(epsilon)]
        return sorted(broken, key=lambda result: (result.breaks[-1].epsilon, result.breaks[-1].step))[:count]

    def table(self) -> list[list[str]]:
        """With its header."""
        unit = "ε (L2)" if self.settings.norm == "l2" else "ε"
        rows = [[unit, "Still right", "Accuracy (95% interval)", *(f"Broken by {attack}" for attack in ATTACKS)]]
        for epsilon, added in self.added.items():
            share, counts = self.accuracy(epsilon), [str(count) if epsilon else "" for count in added.values()]
            rows.append([f"{epsilon:g}" if epsilon else "clean", f"{share.hits} of {share.total}", str(share), *counts])
        if certified := self.certified:
            column = ["Certified", *(f"{certified[epsilon]:.1%}" if epsilon else "" for epsilon in self.epsilons)]
            rows = [[*row, cell] for row, cell in zip(rows, column, strict=True)]
        return rows

    def __repr__(self) -> str:
        table = self.table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        notes = [f"The labels are {self.dataset.labelled}.", UPPER_BOUND]
        return "\n".join([*lines, "", *notes, *(f"Warning: {warning}" for warning in self.warnings)])


def _share(results: Sequence[Result], epsilon: float) -> Share:
    return Share(sum(result.stands_at(epsilon) for result in results), len(results))


@dataclass(frozen=True)
class _Examples(Mapping[float, NDArray[np.uint8]]):
    """Each array is put together when it is asked for, so that only the examples themselves are kept."""

    report: Report

    def __getitem__(self, epsilon: float) -> NDArray[np.uint8]:
        report = self.report
        if epsilon not in report.epsilons:
            raise KeyError(epsilon)
        found = (result.first_break(epsilon) and result.example for result in report.results)
        values = np.stack([np.asarray(one or report.original(r)) for one, r in zip(found, report.results, strict=True)])
        if (shape := report.dataset.shape) is None or math.prod(shape) != values[0].size:
            return values
        channels_first = len(shape) == 3 and shape != values.shape[1:] and shape[0] == 3
        return values.transpose(0, 3, 1, 2) if channels_first else values.reshape(-1, *shape)

    def __iter__(self) -> Iterator[float]:
        return iter(self.report.settings.epsilons)

    def __len__(self) -> int:
        return len(self.report.settings.epsilons)
