"""One worker thread that shares the processor between visitors.

A *call* is one short function, and goes ahead of everything else. A *run* is a generator that the worker
advances a step at a time, for as long as some visitor keeps asking after it through a *ticket*.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Generic, Literal, Protocol, TypeVar
from weakref import WeakSet

from advlab import LabError

logger = logging.getLogger(__name__)

State = Literal["waiting", "running", "finished", "stopped", "failed"]
FULL = "The lab is busy and its queue is full. Try again in a moment."


class Frame(Protocol):
    @property
    def nbytes(self) -> int: ...


F = TypeVar("F", bound=Frame)
T = TypeVar("T")
_ticket_numbers = count()


@dataclass(frozen=True)
class Limits:
    runs: int = 64
    calls: int = 128
    frame_bytes: int = 56 * 10**6
    pause_seconds: float = 4
    drop_seconds: float = 60
    forget_seconds: float = 3600


@dataclass(frozen=True)
class Status:
    state: State
    steps_done: int
    frames: int
    place: int = 0  # In line, counted from 1, while waiting.
    wait_seconds: float = 0  # Until its turn while waiting, and the least until its end while running.
    error: str = ""

    @property
    def ended(self) -> bool:
        return self.state not in ("waiting", "running")


@dataclass(eq=False)
class _Run:
    steps: Iterator[Frame | None] | None  # None once the run has ended.
    total: int
    kind: str
    share_key: Hashable | None
    arrived: threading.Condition
    asked: float
    tickets: WeakSet["Ticket[Any]"] = field(default_factory=WeakSet)
    frames: list[Frame | None] = field(default_factory=list)  # None where a frame was let go.
    nbytes: int = 0
    steps_done: int = 0
    ending: State | None = None
    error: str = ""


class Ticket(Generic[F]):
    """One visitor's view of a run, which others may share."""

    def __init__(self, worker: "Worker", run: _Run) -> None:
        self._worker, self._run = worker, run
        self.number = next(_ticket_numbers)
        self.stopped: Status | None = None

    def ask(self, *, patience: float = 0, beyond: int = 0) -> Status:
        """Keep the run going and report on it, after waiting a little for a frame past the first `beyond`."""
        run = self._run
        with run.arrived:
            if self.stopped:
                return self.stopped
            run.asked = time.monotonic()
            self._worker.wake()
            run.arrived.wait_for(lambda: run.ending or len(run.frames) > beyond, patience)
            return self._worker.status(run)

    def frame(self, index: int) -> F | None:
        """None if it had to make room for newer frames. The last is kept longest."""
        return self._run.frames[index]  # type: ignore[return-value]

    def stop(self) -> None:
        """End this visitor's view where it stands, and the run too if nobody else is watching."""
        run = self._run
        with run.arrived:
            if run.ending or self.stopped:
                return
            self.stopped = Status("stopped", run.steps_done, len(run.frames))
            if all(ticket.stopped for ticket in run.tickets):
                self._worker.end(run, "stopped")


class Worker:
    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self._lock = threading.RLock()
        self._work = threading.Condition(self._lock)
        self._calls: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._queue: list[_Run] = []  # Unfinished, in order of arrival.
        self._kept: list[_Run] = []
        self._shared: dict[Hashable, _Run] = {}
        self._pace: dict[str, float] = {}
        self._turns = count()
        threading.Thread(target=self._serve, name="advlab-worker", daemon=True).start()

    def call(self, function: Callable[[], T]) -> Future[T]:
        """The future raises nothing but LabError."""
        future: Future[T] = Future()
        with self._lock:
            if len(self._calls) >= self.limits.calls:
                raise LabError(FULL)
            self._calls.append((function, future))
            self.wake()
        return future

    def start(self, steps: Iterator[F | None], total: int, kind: str, share_key: Hashable | None = None) -> Ticket[F]:
        """Queue a generator of about `total` steps, each a frame to keep or None.

        Runs of one `kind` take about as long for a step. Runs with one `share_key` are computed once.
        """
        with self._lock:
            run = self._shared.get(share_key)
            if run is None:
                if len(self._queue) >= self.limits.runs:
                    raise LabError(FULL)
                run = _Run(steps, total, kind, share_key, threading.Condition(self._lock), time.monotonic())
                self._queue.append(run)
                self._kept.append(run)
                if share_key is not None:
                    self._shared[share_key] = run
            ticket: Ticket[F] = Ticket(self, run)
            run.tickets.add(ticket)
            ticket.ask()
            return ticket

    @property
    def frame_bytes(self) -> int:
        with self._lock:
            return sum(run.nbytes for run in self._kept)

    # What tickets need. They hold the lock.

    def wake(self) -> None:
        self._work.notify()

    def status(self, run: _Run) -> Status:
        if run.ending:
            return Status(run.ending, run.steps_done, len(run.frames), error=run.error)
        wanted = self._wanted()
        if run not in wanted or run in self._in_turn(wanted):
            return Status("running", run.steps_done, len(run.frames), wait_seconds=self._remaining(run))
        ahead = wanted[: wanted.index(run)]
        wait = sum(min(self._remaining(other), 2 * self._remaining(run)) for other in ahead)
        return Status("waiting", run.steps_done, len(run.frames), place=len(ahead) - 1, wait_seconds=wait)

    def end(self, run: _Run, ending: State, error: str = "") -> None:
        if run.ending is None:
            run.ending, run.error, run.steps = ending, error, None
            self._queue.remove(run)
            if ending != "finished":
                self._unshare(run)
            run.arrived.notify_all()

    # The worker's own thread.

    def _serve(self) -> None:
        while True:
            self._next_task()()

    def _next_task(self) -> Callable[[], None]:
        with self._lock:
            while True:
                self._tidy()
                if self._calls:
                    function, future = self._calls.popleft()
                    return lambda: _answer(function, future)
                if wanted := self._wanted():
                    turn = self._in_turn(wanted)
                    run = turn[next(self._turns) % len(turn)]
                    return lambda: self._advance(run)
                self._work.wait(self.limits.pause_seconds)

    def _wanted(self) -> list[_Run]:
        since = time.monotonic() - self.limits.pause_seconds
        return [run for run in self._queue if run.asked > since]

    def _in_turn(self, wanted: list[_Run]) -> list[_Run]:
        """Every other step goes to the run nearest its end, and the rest to the two that came first.

        So a short run never waits for long ones, and a stream of short ones cannot starve a long one.
        """
        shortest = min(wanted, key=self._remaining)
        return [run for oldest in wanted[:2] for run in (shortest, oldest)]

    def _remaining(self, run: _Run) -> float:
        return max(run.total - run.steps_done, 0) * self._pace.get(run.kind, 0.05)

    def _advance(self, run: _Run) -> None:
        began, steps = time.monotonic(), run.steps
        try:
            frame = next(steps or iter(()))
        except Exception as error:
            with self._lock:
                if isinstance(error, StopIteration):
                    self.end(run, "finished")
                else:
                    self.end(run, "failed", _plain_message(error))
            return
        with self._lock:
            if run.ending:
                return
            if run.steps_done:  # The first step also loads and warms the network.
                took = time.monotonic() - began
                self._pace[run.kind] = 0.8 * self._pace.get(run.kind, took) + 0.2 * took
            run.steps_done += 1
            if frame is not None:
                run.frames.append(frame)
                run.nbytes += frame.nbytes
                self._keep_within_budget()
                run.arrived.notify_all()

    def _tidy(self) -> None:
        now = time.monotonic()
        for run in [run for run in self._queue if now - run.asked > self.limits.drop_seconds]:
            self.end(run, "stopped")
        for run in list(self._kept):
            unreachable = not run.tickets and self._shared.get(run.share_key) is not run
            if unreachable or now - run.asked > self.limits.forget_seconds:
                self._forget(run)

    def _keep_within_budget(self) -> None:
        """Thin out the runs that were asked after longest ago, and forget them only if that is not enough."""
        if self.frame_bytes > self.limits.frame_bytes:
            for shed in (self._thin, self._forget):
                for run in sorted(self._kept, key=lambda run: run.asked):
                    shed(run)
                    if self.frame_bytes <= self.limits.frame_bytes:
                        return

    def _thin(self, run: _Run) -> None:
        ends = {len(run.frames), *(ticket.stopped.frames for ticket in run.tickets if ticket.stopped)}
        run.frames[:] = [frame if number in ends else None for number, frame in enumerate(run.frames, 1)]
        run.nbytes = sum(frame.nbytes for frame in run.frames if frame is not None)
        self._unshare(run)

    def _forget(self, run: _Run) -> None:
        self.end(run, "stopped")
        run.frames[:], run.nbytes = [None] * len(run.frames), 0
        self._unshare(run)
        self._kept.remove(run)

    def _unshare(self, run: _Run) -> None:
        if self._shared.get(run.share_key) is run:
            del self._shared[run.share_key]


def _answer(function: Callable[[], T], future: Future[T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except Exception as error:
            # A new error, because the traceback of the old one would keep its tensors alive.
            future.set_exception(LabError(_plain_message(error)))


def _plain_message(error: Exception) -> str:
    if isinstance(error, LabError):
        return str(error)
    # torch's own error is known by name, since this module must work without importing torch.
    if type(error).__name__ in ("MemoryError", "OutOfMemoryError") or "out of memory" in str(error):
        return "The server ran out of memory for this. Try again, or choose a smaller network."
    logger.error("A job failed", exc_info=error)
    return "Something went wrong on the server. Your settings are kept: try again."
