"""Where long computations can make way. Outside the server's worker, none of this does anything."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import Protocol, TypeVar

T = TypeVar("T")


class Turn(Protocol):
    def pause(self) -> None: ...

    def aside(self) -> AbstractContextManager[None]: ...


turn: ContextVar[Turn | None] = ContextVar("turn", default=None)
# A library that spreads its work over the cores adds a function here, to be told what part of them a thread has.
core_users: list[Callable[[int], None]] = []


def share_cores(ways: int) -> None:
    for user in core_users:
        user(ways)


def point() -> None:
    """Others may use the shared networks here, so the caller holds no lock and has no hooks on one."""
    if current := turn.get():
        current.pause()


def between(parts: Iterable[T]) -> Iterator[T]:
    for number, part in enumerate(parts):
        if number:
            point()
        yield part


def aside() -> AbstractContextManager[None]:
    """For work that can't be cut into parts, such as loading a network: others go on beside it."""
    return current.aside() if (current := turn.get()) else nullcontext()
