"""Writes what a poll reads of one schedd's jobs. Each batch is whole, or is not there."""

from collections.abc import Collection, Iterable
from datetime import datetime
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from django.db.models import Q

from jobs import shared_values
from jobs.ads import progress
from jobs.columns import Labels, job_row
from jobs.ingest import rollups, run_store, runs
from jobs.ingest.changes import ALWAYS_READ, LastSeen
from jobs.ingest.observer import Observer, Sighting, has_run_or_left, sighting
from jobs.models import Job, PollState, Run, hour_of
from jobs.models.job import GROUP
from jobs.models.run import Ending
from jobs.status import ENDED, ON_A_SLOT, Status
from pools.bulk import Row, hash_id, upsert
from pools.condor import JobId, JobKey, Reading, in_batches, stamp
from pools.models import Schedd
from pools.polling.leases import Lease

JOB_KEY = ("cluster", "proc", "schedd_id", "global_id")
LASTING = ("submitted_at", "owner", "workflow", "primary_dataset", "cores", "memory_mb")
# How often the observer is shown a job that only goes on running, if its queue is long.
SIGHTING_PERIOD_SECONDS = 1_800

_group = itemgetter(*GROUP)
_hash_of = lru_cache(maxsize=4096)(lambda group: hash_id(repr(group)))


class Before(NamedTuple):
    """A job's row, before a batch overwrites it."""

    pk: int
    queued: bool
    ended_hour: int | None
    submitted_at: datetime | None
    stamp: int
    shadow_starts: int | None
    generation: int
    read_time: int
    started_at: datetime | None
    earlier_run_seconds: int | None
    chirp__trail: list[Any] | None


class JobStore:
    def __init__(self, schedd: Schedd, state: PollState, lease: Lease, observer: Observer) -> None:
        self.schedd, self.pool, self.state, self.lease = schedd, schedd.pool, state, lease
        self.observer = observer
        self.labels = Labels.of(self.pool)
        self.jobs = Job.objects.filter(schedd=schedd)
        self.queue = self.jobs.filter(queued=True)
        self._saved: set[int] = set()  # the hashes of the keys
        self._displaced: dict[JobKey, int] = {}  # queued jobs whose id another job has taken

    def last_seen(self) -> dict[JobId, LastSeen]:
        rows = self.queue.values_list("cluster", "proc", "stamp", "read_time", "generation")
        return {row[:2]: row[2:] for row in rows.iterator(chunk_size=10_000)}

    def already_finished(self, stamps: dict[JobKey, int]) -> set[JobKey]:
        """A poll that ran out of time has stored some of a long backlog."""
        finished = self.jobs.filter(queued=False, generation=self.state.generation)
        finished = finished.exclude(status=Status.VANISHED)
        rows = (row for keys in in_batches(stamps) for row in finished.among(keys).keyed("stamp"))
        return {row[:3] for row in rows if stamps.get(row[:3]) == row[3]}

    def save(self, batch: dict[JobKey, Reading], queued: bool) -> None:
        now = self.pool.now
        rows = {key: self._row(key, reading, queued, now) for key, reading in batch.items()}
        shared_values.store(list(rows.values()))
        self.place_by_machines(rows.values())
        before, renamed = self._before(rows, queued)
        for key, row in rows.items():
            row["group_hash"] = _hash_of(_group(row))
            if row["chirp"]:
                _extend_trail(row, before.get(key))
        new_runs = {
            key: seen
            for key, row in rows.items()
            if _has_moved(row, before.get(key)) and (seen := runs.from_job(row, batch[key].values))
        }
        sightings = [
            Sighting(row, batch[key].values)
            for key, row in rows.items()
            if self._is_news(row, before.get(key))
        ]
        hours = {row["ended_hour"] for row in rows.values() if not queued}
        hours |= {job.ended_hour for job in before.values() if not job.queued}
        with self.lease.transaction():
            for key in renamed:
                self.jobs.filter(pk=before[key].pk).update(global_id=key[2])
            upsert(Job, list(rows.values()), JOB_KEY, LASTING)
            ids = {row[:3]: row[3] for row in self.jobs.among(new_runs).keyed("pk")}
            run_store.save(self.schedd, {ids[key]: seen for key, seen in new_runs.items()})
            rollups.roll_up_hours(self.schedd, hours)
            for key, old_key in renamed.items():
                self.observer.saw_renamed(old_key, key)
            self.observer.saw_jobs(sightings)

    def save_epochs(self, records: list[tuple[JobKey, Reading]]) -> None:
        """That of a job which is not stored yet is left to the next poll."""
        needed = "cluster", "proc", "global_id", "status", "last_status", "shadow_starts"
        stored = self.jobs.among({key for key, _ in records}).only(
            *needed, "hold_code", "hold_reason", "submitted_at"
        )
        jobs, now = {job.key: job for job in stored}, int(self.pool.now.timestamp())
        by_submission = {(*key[:2], job.submitted_at): key for key, job in jobs.items()}
        found = [(key, sighting(key, each.values, self.labels, now)) for key, each in records]
        self.place_by_machines([row for _, (row, _) in found])
        by_job: dict[int, list[runs.Seen]] = {}
        renamed = {}
        for key, (row, ad) in found:
            if key not in jobs and row["submitted_at"]:
                renamed[key] = by_submission.get((*key[:2], row["submitted_at"]), key)
            if job := jobs.get(renamed.get(key, key)):
                by_job.setdefault(job.pk, []).append(runs.from_epoch(row, ad, job))
        with self.lease.transaction():
            run_store.save(self.schedd, by_job)
            for old_key, key in renamed.items():
                if key != old_key:
                    self.observer.saw_renamed(key, old_key)
            self.observer.saw_epochs([each for _, each in found])

    def close(self, departed: Collection[JobId]) -> int:
        """Takes out of the queue the jobs that left with no record. Returns how many vanished."""
        leaving = [self.queue.among(ids) for ids in in_batches(departed)]
        leaving += [self.queue.filter(pk__in=ids) for ids in in_batches(self._displaced.values())]
        vanished = 0
        for jobs in leaving:
            with self.lease.transaction():
                Run.objects.filter(job__in=jobs, ending=None).update(ending=Ending.UNKNOWN)
                vanished += jobs.exclude(status__in=ENDED).update(
                    status=Status.VANISHED, ended_hour=hour_of(self.pool.now)
                )
                hours = set(jobs.values_list("ended_hour", flat=True))
                self.observer.saw_vanish(jobs.filter(status=Status.VANISHED))
                jobs.update(queued=False)
                rollups.roll_up_hours(self.schedd, hours)
        return vanished

    def place_by_machines(self, rows: Iterable[Row]) -> None:
        """Unless a schedd or the job asks for it, a job's ad says nothing of where it runs."""
        unplaced = [row for row in rows if row["node"] and not row["site"]]
        nodes = {row["node"] for row in unplaced}
        sites = dict(self.pool.machines.filter(name__in=nodes).values_list("name", "site"))
        # A pilot often leaves with its last job.
        earlier = self.queue.filter(~Q(site=None), node__in=nodes - sites.keys())
        sites |= {str(node): site for node, site in earlier.values_list("node", "site")}
        for row in unplaced:
            row["site"] = sites.get(row["node"])

    def _is_news(self, row: Row, before: Before | None) -> bool:
        """To the observer. Most jobs that a poll reads have never run, or have not changed."""
        if not (has_run_or_left(row) or (before and before.ended_hour)):
            return False
        if before is None or not row["queued"] or _has_moved(row, before):
            return True
        # These follow a change of status by a moment.
        times = row["started_at"], row["earlier_run_seconds"]
        if times != (before.started_at, before.earlier_run_seconds):
            return True
        # The id spreads the jobs' turns over the period.
        last, now = (
            (time + before.pk) // SIGHTING_PERIOD_SECONDS
            for time in (before.read_time, row["read_time"])
        )
        is_short = (self.state.queue_length or 0) <= ALWAYS_READ
        return row["status"] in ON_A_SLOT and (is_short or now != last)

    def _row(self, key: JobKey, reading: Reading, queued: bool, now: datetime) -> Row:
        ad = reading.values
        row = job_row(ad, self.labels, read_time := int(now.timestamp()))
        row["cluster"], row["proc"], row["global_id"] = key
        row["schedd_id"], row["queued"], row["ended_hour"] = self.schedd.pk, queued, None
        row["stamp"] = stamp(ad.get("jobstatus"), ad.get("enteredcurrentstatus"))
        row["read_time"], row["generation"] = read_time, self.state.generation
        row["constraints_met"], row["is_costly"] = reading.met or None, reading.is_costly
        row["verdicts"], row["results"] = reading.verdicts, reading.results
        row["has_copy"] = False  # until the rollups are made
        submitted = row["submitted_at"] if queued else None
        row["submitted_hour"] = submitted and hour_of(submitted)
        if not queued or row["status"] in ENDED:
            row["ended_hour"] = hour_of(min(row["ended_at"] or now, now))
        return row

    def _before(
        self, rows: dict[JobKey, Row], queued: bool
    ) -> tuple[dict[JobKey, Before], dict[JobKey, JobKey]]:
        """Also returns the old keys of the jobs whose owners have edited their GlobalJobId."""
        stored = self.jobs.among(rows).keyed(*Before._fields)
        found = {row[:3]: Before(*row[3:]) for row in stored}
        self._saved.update(map(hash, rows))
        before = {key: found.pop(key) for key in found.keys() & rows.keys()}
        new = {key[:2]: key for key in rows.keys() - before.keys()} if found else {}
        renamed = {}
        for old_key, job in found.items():
            if not job.queued or hash(old_key) in self._saved:
                continue
            key = new.get(old_key[:2])
            if key and job.submitted_at and job.submitted_at == rows[key]["submitted_at"]:
                before[key] = job
                renamed[new.pop(key[:2])] = old_key
            elif queued:
                self._displaced[old_key] = job.pk
        for key in self._displaced.keys() & rows.keys():
            del self._displaced[key]
        return before, renamed


def _has_moved(row: Row, before: Before | None) -> bool:
    """If not, its ad says nothing new about its runs."""
    if before is None or not before.queued:  # one that had vanished may be back
        return True
    now = row["stamp"], row["shadow_starts"], row["generation"]
    return now != (before.stamp, before.shadow_starts, before.generation)


def _extend_trail(row: Row, before: Before | None) -> None:
    started = row["started_at"] and int(row["started_at"].timestamp())
    trail = before and before.queued and before.chirp__trail
    row["chirp"]["trail"] = progress.extend_trail(trail or [], row["chirp"], started)
