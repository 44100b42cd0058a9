"""The scheduler, whose threads run jobs one step at a time.

It has a few slots, usually two. Each running step holds one slot, and the running steps share the cores equally. A long
step can be preempted wherever it calls `advlab.yielding.point`. Its thread then sleeps until the job is due again, and
another thread takes over the slot.
"""

import atexit
import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from advlab import yielding
from advlab.server import fairness

SLICE_SECONDS = 0.25
MOST_PAUSED = 3  # A paused step keeps its activations, so no further long step is begun beyond these.
CLEAN_UP_SECONDS = 4
CLOSING_SECONDS = 60


class Abandoned(BaseException):
    """Raised inside a step to unwind it, when its job has ended or the scheduler is closing."""


def outside_the_queue() -> AbstractContextManager[None]:
    """Give up the current job's slot during work that can't be preempted, such as loading a network.

    Other jobs run meanwhile. Outside a job, this context does nothing.
    """
    return slot.outside() if isinstance(slot := yielding.hook.get(), _Slot) else nullcontext()


class Job(ABC):
    """Work that the scheduler runs in steps. Its time is charged to `share`, or else to a share of its own."""

    def __init__(self, share: fairness.Share | None) -> None:
        self.share, self.virtual_start = share or fairness.Share(), 0.0
        self.begun = self.in_step = False
        self.is_bulky = False  # Its steps need so much memory that only one such may be under way.
        self.spent = 0.0  # Seconds of the whole processor, on the current step.
        self.resume: threading.Event | None = None  # Set only while the job is paused in the middle of a step.

    @property
    @abstractmethod
    def remaining(self) -> float:
        """An estimate of the seconds that the job still needs."""

    @property
    @abstractmethod
    def step_seconds(self) -> float:
        """An estimate of the seconds that one step takes."""

    @property
    @abstractmethod
    def ended(self) -> bool:
        """Whether the job has finished, failed or been stopped."""

    @abstractmethod
    def step(self) -> None:
        """Do one step. The scheduler's lock is not held."""

    @abstractmethod
    def after_step(self) -> None:
        """Record the step's result. The scheduler's lock is held, and `spent` covers the whole step."""

    @abstractmethod
    def fail(self, error: BaseException) -> None:
        """End the job because a step raised this error."""


class Scheduler(ABC):
    """It runs up to `slots` steps at once, in the order that `fairness.rank` gives. A subclass keeps the jobs."""

    def __init__(self, slots: int, *, exclusive: bool = False) -> None:
        """With `exclusive`, no two threads ever work at once, and even loading a network holds the one slot."""
        self.lock = threading.RLock()
        self.ledger = fairness.Ledger()
        self._slots, self._is_exclusive = 1 if exclusive else slots, exclusive
        self._changed = threading.Condition(self.lock)
        self._running: list[Job] = []
        self._asleep: list[Job] = []
        self._outside = self._idle = 0
        self._closing = False
        self.share_cores: Callable[[int], None] = lambda _: None  # It is told how many jobs share the cores.
        atexit.register(self.close)

    @abstractmethod
    def active_jobs(self) -> list[Job]:
        """Return the jobs that want to run, in order of arrival."""

    @abstractmethod
    def clean_up(self) -> None:
        """Forget what is no longer needed. This is called with the lock held, between steps and when idle."""

    def wake(self) -> None:
        """Wake or start a thread if a job is due and a slot is free. Call this with the lock held."""
        if len(self._running) < self._slots and self._next():
            if self._idle:
                self._changed.notify_all()
            else:
                self._idle += 1
                threading.Thread(target=self._serve, name="advlab-worker", daemon=True).start()

    def close(self) -> None:
        """Stop all steps and wait for them, because Python aborts if it exits while a thread is inside torch."""
        with self.lock:
            self._closing = True
            self._changed.wait_for(lambda: not (self._running or self._outside), CLOSING_SECONDS)

    def _next(self) -> Job | None:
        if self._closing:
            return None
        paused = len(self._asleep) + self._outside
        longest = math.inf if paused < MOST_PAUSED else SLICE_SECONDS if paused < 2 * MOST_PAUSED else 0
        fresh = [job for job in self._ready() if job.step_seconds <= longest]
        return min([*self._asleep, *fresh], key=lambda job: (not job.ended, fairness.rank(job)), default=None)

    def _ready(self) -> list[Job]:
        active = self.active_jobs()
        no_room = any(job.is_bulky and job.in_step for job in (*active, *self._running, *self._asleep))
        return [job for job in active if not (job.in_step or (job.is_bulky and no_room))]

    def _core_shares(self) -> int:
        """Return the number of jobs among which the cores are to be split."""
        return min(len({*self._running, *self._asleep, *self._ready()}), self._slots) or 1

    def _serve(self) -> None:
        """Run steps as they become due. Only one idle thread stays, because more would slow torch's own threads."""
        with self.lock:
            while True:
                self.clean_up()
                if len(self._running) < self._slots and (job := self._next()):
                    self._idle -= 1
                    self._running.append(job)
                    if job.resume:  # Its own thread takes over.
                        self._asleep.remove(job)
                        job.resume.set()
                        return self.wake()
                    self._run(job)
                    self._idle += 1
                    del job
                elif self._idle > 1:
                    self._idle -= 1
                    return None
                else:
                    self._changed.wait(CLEAN_UP_SECONDS)

    def _run(self, job: Job) -> None:
        job.begun, job.in_step, job.spent = True, True, 0
        self.wake()
        slot = _Slot(self, job)
        token = yielding.hook.set(slot)
        self.lock.release()
        try:
            slot.begin()
            job.step()
        except Abandoned:
            pass
        except BaseException as error:  # Even a model's sys.exit() is only that job's end.
            job.fail(error)
        finally:
            self.lock.acquire()
        yielding.hook.reset(token)
        slot.charge()
        self._running.remove(job)
        job.in_step = False
        try:
            job.after_step()
        except Exception as error:
            job.fail(error)
        if self._closing:
            self._changed.notify_all()


class _Slot:
    """The slot that one step holds. It is the step's `yielding` hook, and it charges the step's time."""

    def __init__(self, scheduler: Scheduler, job: Job) -> None:
        self._scheduler, self._job, self._is_outside = scheduler, job, False
        self._began = self._charged = time.monotonic()
        self._core_shares = 1

    def begin(self) -> None:
        with self._scheduler.lock:
            self._core_shares = self._scheduler._core_shares()
        self._began = self._charged = time.monotonic()
        self._scheduler.share_cores(self._core_shares)

    def charge(self) -> None:
        now = time.monotonic()
        seconds, self._charged = (now - self._charged) / self._core_shares, now
        self._job.spent += seconds
        self._scheduler.ledger.charge(self._job, seconds, self._scheduler.active_jobs())

    def __call__(self) -> None:
        """Pause the step if its time slice is over and another job has a lower rank."""
        scheduler, job = self._scheduler, self._job
        if self._is_outside:
            return
        if job.ended or scheduler._closing:
            raise Abandoned
        has_time_left = time.monotonic() - self._began < SLICE_SECONDS * self._core_shares
        if has_time_left and len(scheduler._running) <= self._core_shares:
            return
        with scheduler.lock:
            self.charge()
            other = scheduler._next() if len(scheduler._running) == scheduler._slots else None
            if is_preempted := bool(other and fairness.rank(other) < fairness.rank(job)):
                scheduler._running.remove(job)
        if is_preempted:
            self._sleep()
        self.begin()

    @contextmanager
    def outside(self) -> Iterator[None]:
        scheduler = self._scheduler
        if self._is_outside or scheduler._is_exclusive:
            was_outside, self._is_outside = self._is_outside, True  # The step is not preempted meanwhile.
            try:
                yield
            finally:
                self._is_outside = was_outside
            return
        with scheduler.lock:
            self.charge()
            scheduler._running.remove(self._job)
            scheduler._outside, self._is_outside = scheduler._outside + 1, True
            scheduler.wake()
        try:
            yield
        finally:
            with scheduler.lock:
                scheduler._outside, self._is_outside = scheduler._outside - 1, False
            self._sleep()
            self.begin()

    def _sleep(self) -> None:
        scheduler, job = self._scheduler, self._job
        with scheduler.lock:
            job.resume = threading.Event()
            scheduler._asleep.append(job)
            scheduler._changed.notify_all()
            scheduler.wake()
        job.resume.wait()
        job.resume = None
