"""Lets the steps of a hunt overlap, since each has spells on one core."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Thread
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

AT_ONCE = 3


def in_background(work: Callable[[], T]) -> Future[T]:
    """In a thread that can be left behind, so that neither Ctrl-C nor a time limit waits on a silent pipe or server."""
    answer: Future[T] = Future()

    def run() -> None:
        try:
            answer.set_result(work())
        except BaseException as error:
            answer.set_exception(error)

    Thread(target=run, daemon=True).start()
    return answer


def prefetched(items: Iterator[T]) -> Iterator[T]:
    """The same items, with the next one being made while the last is in use. None must not be among them."""
    coming = in_background(lambda: next(items, None))
    while (item := coming.result()) is not None:
        coming = in_background(lambda: next(items, None))
        yield item


def side_by_side(work: Callable[[T], U], items: Iterable[T], at_once: int = AT_ONCE) -> Iterator[U]:
    """`map`, with a few items in hand at once."""
    with ThreadPoolExecutor(at_once) as pool:
        begun = deque[Future[U]]()
        for item in items:
            begun.append(pool.submit(work, item))
            if len(begun) == at_once:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()


def together(*steps: Callable[[], T]) -> list[T]:
    """The results of steps that do not need each other's."""
    return list(side_by_side(lambda step: step(), steps))
