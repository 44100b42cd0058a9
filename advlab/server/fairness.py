"""Whose turn it is: weighted fair queueing (Demers et al., 1989) over the seconds that each visitor has used.

Each job is ranked by its visitor's use once it has had another HORIZON seconds, or has ended if that is sooner.
So short jobs run to their end in order of arrival, long ones take turns, and neither kind can starve the other.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

HORIZON = 1.0
HEAD_START = 0.4  # For a short job once begun, so that one slow step does not send it to the back.


@dataclass(eq=False)
class Share:
    """One visitor's account, in seconds of the whole processor."""

    used: float = 0


class Claim(Protocol):
    share: Share
    begun: bool
    floor: float  # The clock when it came, so that nobody saves up by staying away.

    @property
    def remaining(self) -> float: ...


class Ledger:
    def __init__(self) -> None:
        self.clock = 0.0  # What a visitor would have used, had they always wanted their equal share.

    def charge(self, job: Claim, seconds: float, active: Collection[Claim]) -> None:
        job.share.used = _used(job) + seconds
        self.clock += seconds / len({job.share, *(other.share for other in active)})


def _used(job: Claim) -> float:
    return max(job.share.used, job.floor)


def rank(job: Claim) -> float:
    return _used(job) + min(job.remaining, HORIZON) - HEAD_START * (job.begun and job.remaining < HORIZON)


def until_its_turn(job: Claim, ahead: Collection[Claim]) -> float:
    return sum(_served_before(other, rank(job)) for other in ahead)


def until_its_end(job: Claim, others: Collection[Claim]) -> float:
    return job.remaining + sum(_served_before(other, _used(job) + job.remaining) for other in others)


def _served_before(job: Claim, level: float) -> float:
    """The seconds that a job gets before its rank passes `level`."""
    return job.remaining if _used(job) + job.remaining <= level else max(level - rank(job), 0)
