"""Lets reading overlap with the work on what was read."""

from collections.abc import Iterator
from queue import Queue
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


def prefetched(items: Iterator[T]) -> Iterator[T]:
    """The same items, with the next one being made while the last is in use. None must not be among them."""
    ready: Queue[T | BaseException | None] = Queue()

    def make_next() -> None:
        try:
            ready.put(next(items, None))
        except BaseException as error:
            ready.put(error)

    # Daemon threads, so that Ctrl-C does not wait on a silent pipe.
    Thread(target=make_next, daemon=True).start()
    while (item := ready.get()) is not None:
        if isinstance(item, BaseException):
            raise item
        Thread(target=make_next, daemon=True).start()
        yield item
