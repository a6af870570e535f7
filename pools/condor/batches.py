from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def in_batches(items: Iterable[T], size: int = 5_000) -> Iterator[list[T]]:
    """By default short enough for SQLite's limit on parameters, and for its lock to be brief."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
