"""A queue in brief: the jobs that have waited unchanged for a while are counted, not named."""

from collections import Counter
from typing import NamedTuple, Self

from pools.condor.plan import Index

IDLE, RUNNING, REMOVED, COMPLETED, HELD, TRANSFERRING, SUSPENDED = range(1, 8)  # JobStatus
SLOT_STATUSES = (RUNNING, TRANSFERRING, SUSPENDED)
STATUSES = 16


class Settled(NamedTuple):
    """The jobs that entered one of `statuses` before a time. By default, none."""

    statuses: frozenset[int] = frozenset()
    before: int = 0

    def includes(self, stamp: int) -> bool:
        return stamp_status(stamp) in self.statuses and 0 < stamp_time(stamp) < self.before

    @property
    def constraint(self) -> str:
        """A late-materialised job is born with its cluster's time, so it is never among them."""
        statuses = " || ".join(f"JobStatus == {status}" for status in sorted(self.statuses))
        if not statuses:
            return "false"
        return (
            f"(EnteredCurrentStatus < {self.before} && ({statuses}) && EnteredCurrentStatus > 0"
            " && JobMaterializeDigestFile =?= undefined)"
        )


class Listing(NamedTuple):
    named: Index
    counted: Counter[int]  # the settled jobs, by JobStatus

    @classmethod
    def of(cls, queue: Index, settled: Settled) -> Self:
        listing = cls({}, Counter())
        for key, stamp in queue.items():
            if settled.includes(stamp):
                listing.counted[stamp_status(stamp)] += 1
            else:
                listing.named[key] = stamp
        return listing


def stamp(status: object, entered: object) -> int:
    """A job's status and the time it was entered, as one number."""
    status = status if type(status) is int and 0 < status < STATUSES else 0
    entered = int(entered) if isinstance(entered, int | float) and 0 < entered < 2**40 else 0
    return entered * STATUSES + status


def stamp_status(stamp: int) -> int:
    return stamp % STATUSES


def is_on_a_slot(stamp: int) -> bool:
    return stamp_status(stamp) in SLOT_STATUSES


def stamp_time(stamp: int) -> int:
    return stamp // STATUSES
