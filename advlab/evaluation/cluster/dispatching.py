"""The executor that hands batches to a cluster's workers.

Dask repeats the batches of a worker that dies, and drops those of a client that does.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any

from distributed import Client, Future, KilledWorker, wait

from advlab.evaluation.cluster import sending
from advlab.evaluation.executors import Executor, Task, Update
from advlab.evaluation.results import Settings

BATCHES_FOR_A_THREAD = 2  # One is under way, and the next waits. The rest are not read yet.
POLL_SECONDS = 2
LOST = "The connection to the cluster's scheduler was lost. The command advlab evaluate keeps its finished batches."
NO_WORKER = "The cluster has no worker at present. Waiting for one."


class OnCluster(Executor):
    """The executor for a Dask cluster. Workers may join and leave while it runs."""

    def __init__(self, client: Client, model: Future, report: Callable[[str], None]) -> None:
        self._client, self._model, self._report = client, model, report
        self._device, self._had_workers = "", True

    @classmethod
    @contextmanager
    def open(cls, client: Client, model: sending.Model, report: Callable[[str], None]) -> Iterator["OnCluster"]:
        """Give the scheduler the model, and have the workers free it at the end."""
        future = _submit(client, partial(sending.itself, model))
        try:
            yield cls(client, future, report)
        except KilledWorker:
            raise ValueError("One batch killed several workers in turn. They may need more memory.") from None
        except (CancelledError, OSError) as error:
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise ValueError(LOST) from error
        finally:
            if client.status == "running":
                with suppress(Exception):  # The cluster may be going down.
                    client.run(sending.forget, model.key, on_error="ignore")

    @property
    def device(self) -> str:
        return self._device

    def batch_size(self, largest_on_cpu: int | None) -> int:
        (future,) = self._finished([self._submit(sending.describe, largest_on_cpu)])
        size: int
        self._device, size = future.result()
        return size

    def run(self, settings: Settings, batches: Iterable[Sequence[Task]]) -> Iterator[Update]:
        waiting, sent, by_path = iter(batches), dict[Future, Sequence[Task]](), True

        def send(tasks: Sequence[Task]) -> None:
            portable = [sending.portable(task, by_path=by_path) for task in tasks]
            sent[self._submit(sending.attack, settings, portable)] = tasks

        try:
            while True:
                for tasks in islice(waiting, max(BATCHES_FOR_A_THREAD * max(self._threads(), 1) - len(sent), 0)):
                    send(tasks)
                if not sent:
                    return
                for future in self._finished(list(sent)):
                    tasks = sent.pop(future)
                    if (update := future.result()) is not None:
                        yield update
                    else:
                        by_path = False
                        send(tasks)
        finally:
            for future in sent:
                future.release()

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        return _submit(self._client, partial(_with_model, function, arguments), self._model)

    def _threads(self) -> int:
        return sum(self._client.nthreads().values())

    def _finished(self, futures: list[Future]) -> list[Future]:
        """Wait until some of these are finished, and return those."""
        while not (done := [future for future in futures if future.done()]):
            has_workers = bool(self._threads())
            if self._had_workers and not has_workers:
                self._report(NO_WORKER)
            self._had_workers = has_workers
            with suppress(TimeoutError), self._client.as_current():
                wait(futures, POLL_SECONDS, "FIRST_COMPLETED")
        return done


def _with_model(function: Callable[..., Any], arguments: Sequence[Any], model: sending.Model) -> Any:
    return function(model, *arguments)


def _submit(client: Client, call: partial[Any], *futures: Future) -> Future:
    with warnings.catch_warnings():
        # Dask advises scattering large data, but those are lost with their worker, and a task is not.
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(call, *futures, pure=False)
