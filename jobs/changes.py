"""Finds the jobs that have come, changed status or gone since the last poll.

The schedd names the jobs that may have moved, and counts the rest. If we hold other numbers of
those, something has happened that left no time behind, and it is asked to name them all.
"""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Count, Q

from jobs.models import Jobs
from pools.condor import operations
from pools.condor.batches import in_batches
from pools.condor.child import Reader
from pools.condor.listing import HELD, IDLE, STATUSES, Listing, stamp_status
from pools.condor.plan import Index, JobKey
from pools.condor.sources import Location

Stored = dict[JobKey, tuple[int, int]]  # each job's id and stamp


class Changes(NamedTuple):
    changed: Index  # or new
    departed: dict[JobKey, int]  # with their ids


def find_changes(reader: Reader, schedd: Location, queue: Jobs, settled_before: int) -> Changes:
    """With `settled_before` 0, every id is compared."""
    wait_for_listing = reader.begin(operations.listing, schedd, settled_before)
    queue = queue.with_job_status()
    is_settled = Q(
        job_status__in=(IDLE, HELD), stamp__range=(STATUSES, settled_before * STATUSES - 1)
    )
    stored, settled = _stored(queue.exclude(is_settled)), queue.filter(is_settled)
    counts = Counter(dict(settled.values_list("job_status").annotate(jobs=Count("*"))))  # type: ignore[misc]
    listing: Listing = wait_for_listing()

    if counts:
        moved = _stored_among(settled, listing.named.keys() - stored.keys())
        counts -= Counter(stamp_status(stamp) for _, stamp in moved.values())
        stored |= moved
    if counts != listing.settled:
        return find_changes(reader, schedd, queue, 0)
    return Changes(
        {
            key: stamp
            for key, stamp in listing.named.items()
            if key not in stored or stored[key][1] != stamp
        },
        {key: stored[key][0] for key in stored.keys() - listing.named.keys()},
    )


def _stored(jobs: Jobs) -> Stored:
    rows = jobs.values_list("cluster", "proc", "global_id", "pk", "stamp")
    return {row[:3]: row[3:] for row in rows.iterator(chunk_size=10_000)}


def _stored_among(jobs: Jobs, keys: Collection[JobKey]) -> Stored:
    found: Stored = {}
    for batch in in_batches(sorted(keys)):
        found |= _stored(jobs.among(batch))
    return {key: job for key, job in found.items() if key in keys}
