"""Finds the jobs that have come, changed status or gone since the last poll.

The schedd names the jobs that may have moved, and counts the rest. If we hold other numbers of
those, something has happened that left no time behind, and it is asked to name them after all.
"""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Count, Q

from jobs.models import JobQuerySet
from pools.condor import operations
from pools.condor.batches import in_batches
from pools.condor.child import Reader
from pools.condor.listing import HELD, IDLE, STATUSES, Settled, stamp_status
from pools.condor.plan import Index, JobKey
from pools.condor.sources import Location

WORTH_COUNTING = 3_000  # fewer jobs of one status are named, which spares a second round

Stored = dict[JobKey, tuple[int, int]]  # each job's id and stamp
Departed = dict[JobKey, int]  # each job's id


class Changes(NamedTuple):
    changed: Index  # or new
    departed: Departed
    by_counts: bool  # if so, two changes may have hidden each other


def find_changes(reader: Reader, schedd: Location, queue: JobQuerySet, since: int) -> Changes:
    """`since` is a time before the last listing. With 0, every id is compared."""
    queue = queue.with_job_status()
    waiting = queue.filter(_among(Settled(frozenset({IDLE, HELD}), since)))
    by_status = waiting.values_list("job_status").annotate(n=Count("*"))  # type: ignore[misc]
    counts = {status: n for status, n in by_status if n >= WORTH_COUNTING}
    while True:
        settled = Settled(frozenset(counts), since)
        wait_for_listing = reader.begin(operations.listing, schedd, settled)
        stored = _stored(queue.exclude(_among(settled)))
        listing = wait_for_listing()
        moved = _stored_among(queue, listing.named.keys() - stored.keys()) if counts else {}
        expected = Counter(counts) - Counter(stamp_status(stamp) for _, stamp in moved.values())
        agreed = {s: n for s, n in counts.items() if expected[s] == listing.counted[s]}
        if agreed == counts:
            return _compare(listing.named, stored | moved, by_counts=bool(counts))
        counts = agreed


def _among(settled: Settled) -> Q:
    stamps = STATUSES, settled.before * STATUSES - 1
    return Q(job_status__in=settled.statuses, stamp__range=stamps)


def _compare(listed: Index, stored: Stored, by_counts: bool) -> Changes:
    return Changes(
        {
            key: stamp
            for key, stamp in listed.items()
            if key not in stored or stored[key][1] != stamp
        },
        {key: stored[key][0] for key in stored.keys() - listed.keys()},
        by_counts,
    )


def _stored(jobs: JobQuerySet) -> Stored:
    rows = jobs.keyed("pk", "stamp")
    return {row[:3]: row[3:] for row in rows.iterator(chunk_size=10_000)}


def _stored_among(jobs: JobQuerySet, keys: Collection[JobKey]) -> Stored:
    found: Stored = {}
    for batch in in_batches(sorted(keys)):
        found |= _stored(jobs.among(batch))
    return {key: job for key, job in found.items() if key in keys}
