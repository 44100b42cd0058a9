"""Taking a data set through the attacks, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from PIL import Image

from advlab import heap
from advlab.attacks.arguments import require
from advlab.evaluation import datasets, loading, summaries
from advlab.evaluation.datasets import Dataset, Skipped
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
        self.surrogates, self.skip_unusable, self.batch_size = surrogates, skip_unusable, batch_size
        self.results, self.unreadable = list(done), list[Skipped]()
        self.earlier, self.record = earlier, summaries.record(network, settings)
        self._require_usable()

    def _require_usable(self, unreadable: Sequence[Skipped] = ()) -> None:
        if not self.skip_unusable:
            loading.require_most_usable(self.dataset, [*self.unreadable, *unreadable])

    def run(self, largest_on_cpu: int | None = None) -> Iterator[tuple[float, Sequence[Result]]]:
        """After every step, yield how many images' worth of work is done, and any results that are new.

        A batch that runs out of GPU memory is begun again at half the size, and later batches keep that size.
        """
        import torch

        from advlab.evaluation import batches

        finished = {result.index for result in self.results}
        waiting = [index for index in range(len(self.dataset.items)) if index not in finished]
        size, done = int(self.batch_size or batches.usual_size(self.network, largest_on_cpu)), len(finished)
        trimmer = heap.Trimmer()
        while indices := waiting[:size]:
            images, results, unreadable = self._read(indices)
            try:
                for share in self._attack(images, results) if images else ():
                    trimmer.check()
                    yield done + share * len(indices), ()
            except torch.OutOfMemoryError:
                if len(indices) == 1:
                    raise
                size = len(indices) // 2
                continue
            trimmer.trim()
            self.unreadable += unreadable
            self.results += results
            waiting, done = waiting[len(indices) :], done + len(indices)
            yield done, results

    def _read(self, indices: list[int]) -> tuple[list[Image.Image], list[Result], list[Skipped]]:
        """Read a batch. Return its images, an empty result for each, and the files that can't be read."""
        images, results, unreadable = [], [], []
        for index in indices:
            item = self.dataset.items[index]
            try:
                images.append(self.network.read(item.source()))
                results.append(Result(index, item.name, item.label))
            except ValueError as error:
                unreadable.append(Skipped(item.name, str(error)))
        if unreadable:
            self._require_usable(unreadable)
        return images, results, unreadable

    def _attack(self, images: list[Image.Image], results: list[Result]) -> Iterator[float]:
        from advlab.evaluation.expectation import RandomTrial, varies
        from advlab.evaluation.schedule import Trial

        is_random = self.network.is_random or varies(self.network, self.network.pixels(images))
        if is_random:
            return RandomTrial(self.network, self.settings, images, results, self.surrogates).run()
        trial = Trial(self.network, self.settings, images, results, self.surrogates)
        for row, result in enumerate(results):
            for attack, example in self.earlier(result.name):
                trial.reuse(row, attack, example)
        return trial.run()

    def finish(self) -> Report:
        """Run the evaluation to its end, and return the report."""
        for _ in self.run():
            pass
        return self.report()

    def report(self) -> Report:
        """Return the report on the images finished so far."""
        from advlab.evaluation.schedule import queries_of

        if not self.results:
            raise ValueError(datasets.nothing_left([*self.unreadable, *self.dataset.skipped]))
        results = sorted(self.results, key=lambda result: result.index)
        description = self.network.description
        found = (results, list(self.unreadable), bool(self.surrogates), self.record)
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
    return Evaluation(
        network,
        dataset,
        settings,
        surrogates=[surrogate.surrogate for surrogate in surrogates],
        skip_unusable=skip_unusable,
        earlier=lambda name: broken.get(name, ()),
        batch_size=batch_size,
    ).finish()
