"""Taking a data set through the attacks, a batch at a time."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from PIL import Image

from advlab.attacks.arguments import require
from advlab.evaluation import cluster as clusters
from advlab.evaluation import datasets, loading, summaries
from advlab.evaluation.datasets import Dataset, Skipped
from advlab.evaluation.executors import Executor, InProcess, Task
from advlab.evaluation.report import Report
from advlab.evaluation.results import Result, Settings

if TYPE_CHECKING:
    from advlab.attacks.gradients import Classifier
    from advlab.networks.base import Network

# For an image's name: adversarial images that were found before, each with the attack that found it.
Earlier = Callable[[str], Iterable[tuple[str, Image.Image]]]


class Evaluation:
    """An evaluation in progress. `done` holds results from an earlier run, whose images are not attacked again.

    `earlier` offers adversarial images from evaluations with other settings.
    """

    def __init__(
        self,
        network: "Network",
        dataset: Dataset,
        settings: Settings,
        done: Iterable[Result] = (),
        *,
        surrogates: Sequence["Classifier"] = (),
        skip_unusable: bool = False,
        earlier: Earlier = lambda _: (),
        batch_size: int | None = None,
    ) -> None:
        if batch_size is not None:
            require("batch_size", batch_size, 1, whole=True)
        self.network, self.dataset, self.settings = network, dataset, settings
        self.here, self.skip_unusable, self.batch_size = InProcess(network, surrogates), skip_unusable, batch_size
        self.results, self.unreadable = list(done), list[Skipped]()
        self.earlier, self.record = earlier, summaries.record(network, settings)
        self._require_usable()

    def _require_usable(self) -> None:
        if not self.skip_unusable:
            loading.require_most_usable(self.dataset, self.unreadable)

    def run(
        self, largest_on_cpu: int | None = None, executor: Executor | None = None
    ) -> Iterator[tuple[float, Sequence[Result]]]:
        """As the work goes on, yield how many images' worth of it is done, and any results that are new.

        Which images share a batch depends only on their places, and not on the executor or on an interruption.
        """
        executor, items = executor or self.here, self.dataset.items
        usual = executor.batch_size(largest_on_cpu)
        size, finished = int(self.batch_size or usual), {result.index for result in self.results}
        self.record["device"] = executor.device
        waiting = (place for place in range(len(items)) if place not in finished)
        batches = (
            [Task(place, items[place], list(self.earlier(items[place].name))) for place in places]
            for _, places in groupby(waiting, lambda place: place // size)
        )
        for update in executor.run(self.settings, batches):
            self.results += update.results
            self.unreadable += update.unreadable
            yield len(self.results) + len(self.unreadable) + update.under_way, update.results
            if update.unreadable:
                self._require_usable()

    def finish(self, executor: Executor | None = None) -> Report:
        """Run the evaluation to its end, and return the report."""
        for _ in self.run(executor=executor):
            pass
        return self.report()

    def report(self) -> Report:
        """Return the report on the images finished so far."""
        from advlab.evaluation.schedule import queries_of

        if not self.results:
            raise ValueError(datasets.nothing_left([*self.unreadable, *self.dataset.skipped]))
        results = sorted(self.results, key=lambda result: result.index)
        places = {item.name: place for place, item in enumerate(self.dataset.items)} if self.unreadable else {}
        description, unreadable = self.network.description, sorted(self.unreadable, key=lambda one: places[one.name])
        found = (results, unreadable, bool(self.here.surrogates), self.record)
        return Report(description, self.settings, self.dataset, *found, queries_of(self.settings, description.access))


def evaluate(
    network: "Network",
    data: Any,
    epsilons: Any = (2, 4, 8),
    *,
    norm: str = "linf",
    effort: str = "standard",
    seed: int = 0,
    surrogates: Sequence["Network"] = (),
    skip_unusable: bool = False,
    limit: int | None = None,
    queries: int | None = None,
    earlier: Report | None = None,
    batch_size: int | None = None,
    cluster: Any = None,
) -> Report:
    """Measure clean accuracy, and robust accuracy at each ε under the worst of several attacks.

    Args:
        network: The model, from `photos.load_network`, `photos.wrap` or `photos.black_box`. A random one gets an
            expected accuracy.
        data: The path of a folder or of an .npz file, (images, labels), a torch `Dataset` or `DataLoader` that does not
            normalise, or images alone, which are then model-labelled.
        epsilons: The budgets, in grey levels out of 255, or with norm="l2" as lengths on the 0-1 scale.
        norm: "linf" or "l2".
        effort: "standard", or "quick" for a first look.
        seed: It decides the attacks' random choices, and a random model's draws.
        surrogates: Other networks with the same size and classes. Attacks on them are transferred to `network`,
            which finds what a masked gradient hides.
        skip_unusable: Go on even if more than a tenth of the images can't be read or labelled.
        limit: Evaluate a sample of this many images, which the seed decides and which is spread over the classes.
        queries: The most queries of one query attack on one image. For a black box it is 5,000, or 500 at quick effort.
        earlier: A report on the same model and data. Its adversarial images are checked again, and those that are still
            breaks need no attack. Use it when you raise the effort or add an ε.
        batch_size: How many images are attacked at once. By default it suits the device and its free memory. It is
            halved whenever a GPU runs out of memory.
        cluster: The address of a Dask scheduler, or a Dask client or cluster. The network is sent to its workers, which
            run it on the same kind of device. By default the work is done in this process.

    Returns:
        A `Report`. Printing it gives the table and any warnings.
    """
    from advlab.networks.base import require_network

    surrogates = surrogates if isinstance(surrogates, list | tuple) else [surrogates]  # type: ignore[list-item]
    for model in (network, *surrogates):
        require_network(model)
        if model.description.shape != network.description.shape:
            raise ValueError(
                f"A surrogate must take {network.description.takes} images and have {network.classes} classes, as the "
                f"network does. {model.description.title} takes {model.description.takes} and has {model.classes}."
            )
    settings = Settings.of(epsilons, norm, effort, seed, queries)
    dataset = loading.limited(loading.load(data, network.description), limit, seed, skip_unusable=skip_unusable)
    broken = (
        {one.name: [(one.breaks[-1].attack, one.example)] for one in earlier.results if one.example} if earlier else {}
    )
    evaluation = Evaluation(
        network,
        dataset,
        settings,
        surrogates=[surrogate.surrogate for surrogate in surrogates],
        skip_unusable=skip_unusable,
        earlier=lambda name: broken.get(name, ()),
        batch_size=batch_size,
    )
    with clusters.executor(evaluation.here, cluster=cluster, report=logging.getLogger(__name__).warning) as executor:
        return evaluation.finish(executor)
