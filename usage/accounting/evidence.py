"""What is known about one job, in a form to which records can be added in any order.

A record's first fields give its rank, and None is unknown. Each field is taken from the record of
the highest rank that knows it, and a record that supplies no field is dropped. So adding is
commutative, associative and idempotent. Times are Unix times, and names are ids of `Name`.

Entries are stored with their fields in this order, so a change to it needs a migration.
"""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, Self, TypeVar

import msgpack


class Trust(IntEnum):
    """Decides between two readings of the same ad."""

    STORED = 0  # a row of an earlier version, which read fewer attributes
    FILE = 1  # named by the pool's settings of today, and not of its own time
    POLL = 2


class Quality(IntEnum):
    UNFINISHED = 0  # seen while it lasted
    PREVIOUS = 1  # the next run's ad gave its start and length
    FINISHED = 2  # the job's ad described it afterwards
    EPOCH = 3


class Outcome(IntEnum):
    NOT_YET = 0
    SUCCEEDED = 1
    FAILED = 2
    REMOVED = 3
    UNKNOWN = 4


class JobRecord(NamedTuple):
    """A job's totals over the runs that began before `as_of`."""

    has_ended: bool  # as its ad says; a job that has only vanished has not
    read_at: int  # by our clock, which no owner can edit; 0 for an ad that no longer changes
    as_of: int
    seconds: int
    trust: int
    outcome: int
    ended: int
    runs: int
    lost_seconds: int
    is_pilot: bool
    cpu_seconds: int | None
    first_start: int | None
    group: int | None
    owner: int | None
    workflow: int | None
    site: int | None
    cores: int | None
    gpus: int | None
    memory_mb: int | None
    memory_used_mb: int | None


class RunRecord(NamedTuple):
    start: int  # tells a job's runs apart; their numbers skip when a shadow reconnects
    quality: int
    recency: int  # rises from one ad to the next
    trust: int
    end: int  # of an unfinished run, when it was seen
    meter: int = 0  # the one that counts an unfinished run on from there
    cpu_seconds: int | None = None
    site: int | None = None
    cores: int | None = None
    gpus: int | None = None
    memory_mb: int | None = None


R = TypeVar("R", JobRecord, RunRecord)


class Evidence(NamedTuple):
    job_records: tuple[JobRecord, ...] = ()  # the best first
    run_records: tuple[RunRecord, ...] = ()  # by start, and then the best first
    has_copy: bool = False  # a job router's copy does its work, and is counted instead

    def plus(self, other: "Evidence") -> "Evidence":
        runs = _by_start(self.run_records + other.run_records)
        return Evidence(
            _useful(self.job_records + other.job_records),
            tuple(record for records in runs for record in _useful(records)),
            self.has_copy or other.has_copy,
        )

    @property
    def job(self) -> JobRecord:
        return _combined(self.job_records)

    @property
    def runs(self) -> list[RunRecord]:
        return [_combined(records) for records in _by_start(self.run_records)]

    def pack(self) -> bytes:
        return bytes(msgpack.packb(self))

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        jobs, runs, has_copy = msgpack.unpackb(packed)
        return cls(tuple(map(JobRecord._make, jobs)), tuple(map(RunRecord._make, runs)), has_copy)


def _by_start(records: Iterable[RunRecord]) -> list[list[RunRecord]]:
    start = attrgetter("start")
    return [list(same) for _, same in groupby(sorted(records, key=start), start)]


def _useful(records: Sequence[R]) -> tuple[R, ...]:
    if len(records) < 2:
        return tuple(records)
    kept: list[R] = []
    known: set[int] = set()
    for record in sorted(records, key=_rank, reverse=True):
        own = {place for place, value in enumerate(record) if value is not None}
        if not own <= known:
            kept.append(record)
            known |= own
    return tuple(kept)


def _rank(record: tuple[Any, ...]) -> list[int]:
    return [-1 if value is None else value for value in record]


def _combined(records: Sequence[R]) -> R:
    best = records[0]
    for other in records[1:]:
        best = type(best)._make(b if a is None else a for a, b in zip(best, other, strict=True))
    return best
