"""How jobs are named, and how a listing tells that one has changed."""

from collections.abc import Mapping
from typing import NamedTuple

IDLE, RUNNING, REMOVED, COMPLETED, HELD, TRANSFERRING, SUSPENDED = range(1, 8)  # JobStatus
SLOT_STATUSES = (RUNNING, TRANSFERRING, SUSPENDED)
STATUSES = 16
MAX_ID = 2**31 - 1
KEY_ATTRIBUTES = ["ClusterId", "ProcId", "GlobalJobId", "JobStatus", "EnteredCurrentStatus"]

# Cluster and proc. A queue has each once, but they repeat after a reset of the spool.
JobId = tuple[int, int]

# Cluster, proc and GlobalJobId. A job's owner can edit the last, so it is no key by itself.
JobKey = tuple[int, int, str]


class Listing(NamedTuple):
    """A schedd's whole queue, in brief."""

    stamps: dict[JobId, int]
    unmaterialized_jobs: Mapping[int, int] = {}  # by cluster
    # The source is a fixed set of files: it is read whole, and what it lacks is unknown.
    is_snapshot: bool = False


def stamp(status: object, entered: object) -> int:
    """A job's status and the time it was entered, as one number."""
    number = status if type(status) is int and 0 < status < STATUSES else 0
    if (type(entered) is int or type(entered) is float) and 0 < entered < 2**40:
        return int(entered) * STATUSES + number
    return number


def stamp_status(stamp: int) -> int:
    return stamp % STATUSES


def stamp_time(stamp: int) -> int:
    return stamp // STATUSES


def is_on_a_slot(stamp: int) -> bool:
    return stamp % STATUSES in SLOT_STATUSES
