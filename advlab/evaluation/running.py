"""Taking a data set through the attacks, a batch at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from advlab.evaluation import datasets
from advlab.evaluation.datasets import Dataset, Skipped
from advlab.evaluation.report import Report
from advlab.evaluation.results import Result, Settings

if TYPE_CHECKING:
    from advlab.networks.base import Network

# A batch holds about this many pixel values: 512 digits, or 4 pictures of 224x224.
BATCH_VALUES, LARGEST_BATCH = 650_000, 512


class Evaluation:
    def __init__(self, network: "Network", dataset: Dataset, settings: Settings, done: Iterable[Result] = ()) -> None:
        self.network, self.dataset, self.settings = network, dataset, settings
        self.results, self.unreadable = list(done), list[Skipped]()

    def run(self, largest_batch: int = LARGEST_BATCH) -> Iterator[tuple[float, Sequence[Result]]]:
        """After every step, yield how many pictures' worth of work is done, and any results that are new."""
        from advlab.evaluation.schedule import Trial

        finished = {result.index for result in self.results}
        waiting = [index for index in range(len(self.dataset.items)) if index not in finished]
        size = min(max(BATCH_VALUES // math.prod(self.network.description.shape[:3]), 1), largest_batch)
        for first in range(0, len(waiting), size):
            indices, images, results = waiting[first : first + size], [], []
            for index in indices:
                item = self.dataset.items[index]
                try:
                    images.append(self.network.read(item.source()))
                    results.append(Result(index, item.name, item.label))
                except ValueError as error:
                    self.unreadable.append(Skipped(item.name, str(error)))
            before = len(finished) + first
            for share in Trial(self.network, self.settings, images, results).run() if images else ():
                yield before + share * len(indices), ()
            self.results += results
            yield before + len(indices), results

    def report(self) -> Report:
        """Of the pictures finished so far."""
        if not self.results:
            raise ValueError(datasets.nothing_left([*self.unreadable, *self.dataset.skipped]))
        results = sorted(self.results, key=lambda result: result.index)
        return Report(self.network.description, self.settings, self.dataset, results, list(self.unreadable))


def evaluate(
    network: "Network",
    data: Any,
    epsilons: Any = (2, 4, 8),
    *,
    norm: str = "linf",
    effort: str = "standard",
    seed: int = 0,
) -> Report:
    """Clean accuracy, and robust accuracy at each ε under the worst of three attacks.

    `data` is a folder's path, (images, labels), or images alone, which are then model-labelled. ε is in grey
    levels, or with norm="l2" a length on the 0-1 scale. effort="quick" gives a first look.
    """
    from advlab.networks.base import require_network

    require_network(network)
    settings = Settings.of(epsilons, norm, effort, seed)
    evaluation = Evaluation(network, datasets.load(data, network.description), settings)
    for _ in evaluation.run():
        pass
    return evaluation.report()
