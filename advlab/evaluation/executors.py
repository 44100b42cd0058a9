"""Where an evaluation's batches are attacked: in this process, or on a cluster. Torch is imported when one is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from advlab import heap
from advlab.evaluation.datasets import Item, Skipped
from advlab.evaluation.results import Result, Settings

if TYPE_CHECKING:
    from advlab.attacks.gradients import Classifier
    from advlab.networks.base import Network


class Task(NamedTuple):
    """One image to attack."""

    place: int  # Among the data set's images.
    item: Item
    earlier: Sequence[tuple[str, Image.Image]]  # Adversarial images that were found before, each with its attack.


class Update(NamedTuple):
    """News from an executor."""

    results: Sequence[Result] = ()
    unreadable: Sequence[Skipped] = ()
    under_way: float = 0  # How many images' worth of work is done on the batch that is not yet finished.


class Executor(ABC):
    """It takes batches of images through the attacks."""

    @property
    @abstractmethod
    def device(self) -> str:
        """The device on which the network runs."""

    @abstractmethod
    def batch_size(self, largest_on_cpu: int | None) -> int:
        """Return the number of images in a batch that suits that device."""

    @abstractmethod
    def run(self, settings: Settings, batches: Iterable[Sequence[Task]]) -> Iterator[Update]:
        """Attack the batches, in any order. Each image comes up once, as a result or as unreadable."""


@dataclass
class InProcess(Executor):
    """The executor that works in the calling thread, and yields after every step. A cluster's worker has one too."""

    network: "Network"
    surrogates: Sequence["Classifier"] = ()
    _fitting: int | None = None  # The size of batch to keep to, once a larger one has run out of memory.

    def __post_init__(self) -> None:
        self._trimmer = heap.Trimmer()

    @property
    def device(self) -> str:
        return str(self.network.device)

    def batch_size(self, largest_on_cpu: int | None) -> int:
        from advlab.evaluation import batches

        return batches.usual_size(self.network, largest_on_cpu)

    def run(self, settings: Settings, batches: Iterable[Sequence[Task]]) -> Iterator[Update]:
        """A batch that runs out of GPU memory is begun again at half the size, and later batches keep that size."""
        import torch

        for tasks in batches:
            waiting, unreadable = self._read(tasks)
            if unreadable:
                yield Update(unreadable=unreadable)
            while some := waiting[: self._fitting]:
                try:
                    yield from self._attack(settings, some)
                except torch.OutOfMemoryError:
                    if len(some) == 1:
                        raise
                    self._fitting = len(some) // 2
                else:
                    waiting = waiting[len(some) :]
            self._trimmer.trim()

    def _read(self, tasks: Sequence[Task]) -> tuple[list[tuple[Task, Image.Image]], list[Skipped]]:
        found, unreadable = [], []
        for task in tasks:
            try:
                found.append((task, self.network.read(task.item.source())))
            except ValueError as error:
                unreadable.append(Skipped(task.item.name, str(error)))
        return found, unreadable

    def _attack(self, settings: Settings, batch: Sequence[tuple[Task, Image.Image]]) -> Iterator[Update]:
        from advlab.evaluation.expectation import RandomTrial, varies
        from advlab.evaluation.schedule import Trial

        network, images = self.network, [image for _, image in batch]
        results = [Result(task.place, task.item.name, task.item.label) for task, _ in batch]
        if network.is_random or varies(network, network.pixels(images)):
            shares = RandomTrial(network, settings, images, results, self.surrogates).run()
        else:
            trial = Trial(network, settings, images, results, self.surrogates)
            for row, (task, _) in enumerate(batch):
                for attack, example in task.earlier:
                    trial.reuse(row, attack, example)
            shares = trial.run()
        for share in shares:
            self._trimmer.check()
            yield Update(under_way=share * len(batch))
        yield Update(results)
