"""A queue in brief: the jobs that have waited unchanged for a while are counted, not named."""

from collections import Counter
from typing import NamedTuple, Self

from pools.condor.plan import Index

IDLE, HELD = 1, 5
ON_A_SLOT = (2, 6, 7)
STATUSES = 16


class Listing(NamedTuple):
    named: Index
    settled: Counter[int]  # the jobs that are not named, by JobStatus

    @classmethod
    def of(cls, queue: Index, settled_before: int) -> Self:
        listing = cls({}, Counter())
        for key, stamp in queue.items():
            if stamp_status(stamp) in (IDLE, HELD) and 0 < stamp_time(stamp) < settled_before:
                listing.settled[stamp_status(stamp)] += 1
            else:
                listing.named[key] = stamp
        return listing


def settled_constraint(before: int) -> str:
    """A late-materialised job is born with its cluster's time, so it never counts as settled."""
    return (
        f"(EnteredCurrentStatus < {before} && EnteredCurrentStatus > 0"
        f" && (JobStatus == {IDLE} || JobStatus == {HELD})"
        " && JobMaterializeDigestFile =?= undefined)"
    )


def stamp(status: object, entered: object) -> int:
    """A job's status and the time it was entered, as one number."""
    status = status if type(status) is int and 0 < status < STATUSES else 0
    entered = entered if type(entered) is int and 0 < entered < 2**40 else 0
    return entered * STATUSES + status


def stamp_status(stamp: int) -> int:
    return stamp % STATUSES


def stamp_time(stamp: int) -> int:
    return stamp // STATUSES
