"""The worker, which shares the processor between visitors.

It has two kinds of job. A *call* is one short function. A *run* is a generator that the worker advances one step at a
time, for as long as some visitor keeps polling it through a *ticket*.
"""

import logging
import math
import re
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import count
from typing import Any, Generic, Literal, Protocol, TypeVar
from weakref import WeakSet

from advlab import LabError
from advlab.server import fairness, host
from advlab.server.fairness import Share
from advlab.server.scheduler import Job, Scheduler

logger = logging.getLogger(__name__)

State = Literal["waiting", "running", "finished", "stopped", "failed"]
FULL = "The lab is busy and its queue is full. Try again in a moment."


class Frame(Protocol):
    """What a run yields for the worker to keep. A frame that depends on earlier ones also has `alone()`."""

    @property
    def nbytes(self) -> int:
        """The memory that the frame takes."""


NO_MEMORY = re.compile(r"out ?of ?memory|(can.t|cannot) allocate|not enough memory|bad_alloc", re.IGNORECASE)
DEFAULT_STEP_SECONDS = 0.05
F = TypeVar("F", bound=Frame)
T = TypeVar("T")
_ticket_numbers = count()


@dataclass(frozen=True)
class Limits:
    """The limits of one worker.

    Attributes:
        slots: The number of steps that may run at once, if there are that many cores.
        exclusive: Whether only one thread may work at a time, whatever the slots.
        runs: The number of unfinished runs at which a new one is refused.
        large_runs: The number of large runs that may be under way. Others wait, in order of arrival.
        calls: The number of unfinished calls at which a new one is refused.
        frame_bytes: The memory for the frames of all runs.
        pause_seconds: A run that nobody has polled for this long is paused.
        drop_seconds: A run that nobody has polled for this long is stopped.
        forget_seconds: A run that nobody has polled for this long loses its frames.
    """

    slots: int = 2
    exclusive: bool = False
    runs: int = 64
    large_runs: int = 3
    calls: int = 128
    frame_bytes: int = 56 * 10**6
    pause_seconds: float = 6
    drop_seconds: float = 60
    forget_seconds: float = 3600


@dataclass(frozen=True)
class Status:
    """The state of a run at one moment."""

    state: State
    steps_done: int
    frames: int
    place: int = 0  # In line, counted from 1, while waiting.
    wait_seconds: float = 0  # Until its turn while waiting, and until its end while running.
    error: str = ""
    crowded: bool = False  # Others have work on the worker too.

    @property
    def ended(self) -> bool:
        """Whether the run has finished, failed or been stopped."""
        return self.state not in ("waiting", "running")


class _Call(Job):
    def __init__(self, function: Callable[[], Any], share: Share | None, key: Hashable) -> None:
        super().__init__(share)
        self.function, self.key = function, key
        self.future: Future[Any] = Future()

    @property
    def remaining(self) -> float:
        return self.spent

    @property
    def step_seconds(self) -> float:
        return 0

    @property
    def ended(self) -> bool:
        return self.future.done()

    def step(self) -> None:
        if self.future.set_running_or_notify_cancel():
            self.future.set_result(self.function())

    def after_step(self) -> None:
        self.future.cancel()

    def fail(self, error: BaseException) -> None:
        # A new error, because the traceback of the old one would keep its tensors alive.
        self.future.set_exception(LabError(_plain_message(error)))


class _Run(Job):
    def __init__(
        self, worker: "Worker", steps: Iterator[Frame | None], total: int, kind: str, key: Hashable, share: Share | None
    ) -> None:
        super().__init__(share)
        self.worker, self.total, self.kind, self.share_key = worker, total, kind, key
        self.steps: Iterator[Frame | None] | None = steps  # None once the run has ended.
        self.arrived, self.asked = threading.Condition(worker.lock), -math.inf
        self.tickets: WeakSet[Ticket[Any]] = WeakSet()
        self.frames: list[Frame | None] = []  # None where a frame was dropped.
        self.nbytes = self.steps_done = 0
        self.is_large = False
        self.ending: State | None = None
        self.error = ""
        self._made: Frame | None = None

    @property
    def remaining(self) -> float:
        return max(self.total - self.steps_done, 1) * self.step_seconds

    @property
    def step_seconds(self) -> float:
        return max(self.worker.pace.get(self.kind, DEFAULT_STEP_SECONDS), self.spent * self.in_step)

    @property
    def ended(self) -> bool:
        return self.ending is not None

    def step(self) -> None:
        try:
            self._made = next(self.steps or iter(()))
        except StopIteration:
            self.worker.end(self, "finished")

    def after_step(self) -> None:
        frame, self._made, pace = self._made, None, self.worker.pace
        if self.ending:
            return
        pace[self.kind] = 0.8 * pace.get(self.kind, self.spent) + 0.2 * self.spent
        self.steps_done += 1
        if frame is not None:
            self.nbytes += frame.nbytes
            self.frames.append(frame)
            self.worker.keep_within_budget()
            self.arrived.notify_all()

    def fail(self, error: BaseException) -> None:
        self.worker.end(self, "failed", _plain_message(error))


class Ticket(Generic[F]):
    """One visitor's view of a run, which others may share."""

    def __init__(self, worker: "Worker", run: _Run) -> None:
        self._worker, self._run = worker, run
        self.number = next(_ticket_numbers)
        self.stopped: Status | None = None

    def ask(self, *, patience: float = 0, beyond: int = 0) -> Status:
        """Keep the run going, and return its status.

        This first waits up to `patience` seconds for the run to have more than `beyond` frames.
        """
        run = self._run
        with run.arrived:
            if self.stopped:
                return self.stopped
            self._worker.renew(run)
            run.arrived.wait_for(lambda: run.ending or len(run.frames) > beyond, patience)
            return self._worker.status(run)

    def frame(self, index: int) -> F | None:
        """Return a frame, or None if it was dropped to make room for newer ones. The last frame is kept longest."""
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


class Worker(Scheduler):
    """The scheduler of a server, with its queues of calls and runs, and the frames that the runs have made."""

    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        super().__init__(min(self.limits.slots, host.cores()), exclusive=self.limits.exclusive)
        self.pace: dict[str, float] = {}  # Seconds for a step of each kind of run.
        self._calls: list[_Call] = []
        self._queue: list[_Run] = []  # Unfinished, in order of arrival.
        self._kept: list[_Run] = []
        self._shared: dict[Hashable, _Run] = {}

    def call(
        self, function: Callable[[], T], share: Share | None = None, key: Hashable = None, *, is_bulky: bool = False
    ) -> Future[T]:
        """Queue a function, or raise LabError if the queue is full.

        Args:
            function: The work, which should be short.
            share: The visitor who is charged for its time.
            key: Calls with one key never overlap, so that the first can cache an answer for the others.
            is_bulky: Whether it needs so much memory that it must not overlap another bulky job.

        Returns:
            A future of the function's result, which raises nothing but LabError.
        """
        with self.lock:
            self.clean_up()
            if len(self._calls) >= self.limits.calls:
                raise LabError(FULL)
            call = _Call(function, share, key)
            call.virtual_start, call.is_bulky = self.ledger.clock, is_bulky
            self._calls.append(call)
            self.wake()
        return call.future

    def start(
        self,
        steps: Iterator[F | None],
        total: int,
        kind: str,
        share_key: Hashable = None,
        share: Share | None = None,
        *,
        is_bulky: bool = False,
        is_large: bool = False,
    ) -> Ticket[F]:
        """Queue a run, or raise LabError if the queue is full.

        Args:
            steps: A generator that yields, for each step, a frame to keep or None.
            total: An estimate of the number of steps.
            kind: A key that is equal for runs whose steps take about equally long.
            share_key: Runs with one share key are computed once. By default the run is private.
            share: The visitor who is charged for its time.
            is_bulky: Whether its steps need so much memory that they must not overlap another bulky job's.
            is_large: Whether it holds so much memory between its steps that only a few such may be under way.

        Returns:
            A ticket, which must be polled with `ask` to keep the run going.
        """
        with self.lock:
            run = self._shared.get(share_key)
            if run is None:
                if len(self._queue) >= self.limits.runs:
                    raise LabError(FULL)
                run = _Run(self, steps, total, kind, share_key, share)
                run.is_bulky, run.is_large = is_bulky, is_large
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
        """The memory that the frames of all runs take."""
        with self.lock:
            return sum(run.nbytes for run in self._kept)

    def end(self, run: _Run, ending: State, error: str = "") -> None:
        """End a run, unless it has ended already, and wake those who wait for its frames."""
        with self.lock:
            if run.ending is None:
                run.ending, run.error, run.steps = ending, error, None
                self._queue.remove(run)
                if ending != "finished":
                    self._unshare(run)
                run.arrived.notify_all()

    # The rest is called with the lock held.

    def renew(self, run: _Run) -> None:
        """Note that a visitor has polled the run, which resumes it if it was paused."""
        now, before = time.monotonic(), run.asked
        run.asked = now
        if now - before >= self.limits.pause_seconds or run in self._held_back():
            run.virtual_start = self.ledger.clock
        self.wake()

    def status(self, run: _Run) -> Status:
        """Return a run's status, with its place in the queue and the expected wait."""
        if run.ending:
            return Status(run.ending, run.steps_done, len(run.frames), error=run.error)
        if run in (held_back := self._held_back()):
            place = 1 + held_back.index(run)
            return Status("waiting", 0, 0, place, place * run.remaining, crowded=True)
        line = sorted(dict.fromkeys([*self.active_jobs(), run]), key=fairness.rank)
        others, ahead = [job for job in line if job is not run], line[: line.index(run)]
        if run.begun or len(others) < self._slots:
            wait = fairness.seconds_until_end(run, others)
            return Status("running", run.steps_done, len(run.frames), wait_seconds=wait, crowded=bool(others))
        place = 1 + sum(not job.in_step for job in ahead)
        return Status("waiting", 0, 0, place, fairness.seconds_until_start(run, ahead), crowded=True)

    def active_jobs(self) -> list[Job]:
        begun = {call.key for call in self._calls if call.in_step} - {None}
        calls = [call for call in self._calls if not call.ended and (call.in_step or call.key not in begun)]
        held_back = self._held_back()
        return [*calls, *(run for run in self._polled() if run not in held_back)]

    def _polled(self) -> list[_Run]:
        since = time.monotonic() - self.limits.pause_seconds
        return [run for run in self._queue if run.asked > since]

    def _held_back(self) -> list[_Run]:
        """The large runs that must wait for others to end. One that is paused still holds its memory."""
        room = self.limits.large_runs - sum(run.is_large and run.begun for run in self._queue)
        return [run for run in self._polled() if run.is_large and not run.begun][room:]

    def clean_up(self) -> None:
        self._calls = [call for call in self._calls if not call.ended]
        now = time.monotonic()
        for run in [run for run in self._queue if now - run.asked > self.limits.drop_seconds]:
            self.end(run, "stopped")
        for run in list(self._kept):
            unreachable = not run.tickets and self._shared.get(run.share_key) is not run
            if unreachable or now - run.asked > self.limits.forget_seconds:
                self._forget(run)

    def keep_within_budget(self) -> None:
        """Drop frames, beginning with the runs that were polled longest ago. Last frames are dropped last."""
        if self.frame_bytes > self.limits.frame_bytes:
            for shed in (self._thin, self._forget):
                for run in sorted(self._kept, key=lambda run: run.asked):
                    shed(run)
                    if self.frame_bytes <= self.limits.frame_bytes:
                        return

    def _thin(self, run: _Run) -> None:
        ends = {len(run.frames), *(ticket.stopped.frames for ticket in run.tickets if ticket.stopped)}
        run.frames[:] = [_alone(frame) if number in ends else None for number, frame in enumerate(run.frames, 1)]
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


def _alone(frame: Any) -> Any:
    return frame.alone() if hasattr(frame, "alone") else frame


def _plain_message(error: BaseException) -> str:
    if isinstance(error, LabError):
        return str(error)
    # torch's own errors are known by their words, since this module must work without importing torch.
    if isinstance(error, MemoryError) or NO_MEMORY.search(f"{type(error).__name__} {error.args}"):
        return "The server ran out of memory for this. Try again, or choose a smaller network."
    logger.error("A job failed", exc_info=error)
    return "Something went wrong on the server. Your settings are kept: try again."
