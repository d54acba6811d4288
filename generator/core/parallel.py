"""Runs reads that mostly wait for the network at the same time."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Thread
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def parallel_map(read: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(read, items))


def in_background(read: Callable[[], R]) -> Callable[[], R]:
    """Starts `read`, and gives a function that waits for its result. Unlike a pool, it does not hold up the exit."""
    future: Future[R] = Future()

    def run() -> None:
        try:
            future.set_result(read())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future.result
