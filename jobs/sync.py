"""Brings one schedd's stored jobs up to date. It can be killed anywhere and run again."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from itertools import chain, zip_longest

from django.db import transaction
from django.db.models import Exists, OuterRef

from jobs import progress, rollups
from jobs.changes import find_changes
from jobs.history import Scan
from jobs.models import Job, SyncState, hour_of
from jobs.rotation import jobs_to_read
from jobs.rows import JOB_ATTRIBUTES, Labels
from jobs.status import ENDED, Status
from jobs.storing import Store
from pools.condor import operations
from pools.condor.batches import in_batches
from pools.condor.child import Reader
from pools.condor.listing import stamp_time
from pools.condor.operations import JobBatch
from pools.condor.plan import Index, JobKey, Survey
from pools.condor.sources import CondorError
from pools.models import Pool, Schedd
from pools.reading import open_pool
from pools.values import moment, seconds

log = logging.getLogger(__name__)

# A projection has no wildcards, so a few whole ads teach us the names that have a wanted prefix.
WHOLE_ADS = 100
MAX_LEARNED_ATTRIBUTES = 400
JOBS_FOR_TWO_READERS = 30_000  # so that one works while the other waits for the schedd
CLOCK_SKEW_SECONDS = 30  # a change that is dated earlier still is left to the counts
JOB_PREFIXES = (progress.PREFIX,)


def job_attributes(pool: Pool) -> tuple[str, ...]:
    labels = Labels.of(pool)
    return *JOB_ATTRIBUTES, *labels.workflow, *labels.site


def sync_schedd(schedd: Schedd, survey: Survey, full: bool = False) -> None:
    with open_pool(schedd.pool) as reader:
        try:
            _Sync(schedd, survey, reader).run(full or schedd.pool.is_dump)
        finally:
            rollups.tally_queue(schedd)


def _halves(jobs: Index) -> tuple[Index, Index]:
    ordered = sorted(jobs.items())
    return dict(ordered[: len(jobs) // 2]), dict(ordered[len(jobs) // 2 :])


class _Sync:
    def __init__(self, schedd: Schedd, survey: Survey, reader: Reader) -> None:
        self.schedd, self.survey, self.reader = schedd, survey, reader
        self.pool, self.location = schedd.pool, schedd.location
        self.store = Store(schedd)
        self.now, self.queue = self.store.now, self.store.queue
        self.state, _ = SyncState.objects.get_or_create(schedd=schedd)
        self.history_was_read_at = self.state.history_read_at

    def run(self, full: bool) -> None:
        last_read = self.state.queue_read_at
        since = int(last_read.timestamp()) - CLOCK_SKEW_SECONDS if last_read else 0
        if full or self.state.survey_digest != self.survey.digest:
            since = 0
            with transaction.atomic():
                self.queue.update(stamp=-1)
                self.state.survey_digest = self.survey.digest
                self.state.save()
        # A schedd writes a job's history before it drops the job. So read the queue first, and
        # whatever has left it is in the history.
        departed = self.read_queue(since)
        self.state.limits = self.reader.call(operations.limits, self.location)
        try:
            self.read_history()
        except CondorError as error:
            # It may keep no history. If it is the schedd that has gone, this raises again.
            self.reader.call(operations.queue_length, self.location)
            log.warning("%s: %s", self.schedd, error)
            self.state.history_error = str(error)
        self.close_departed(departed)
        self.state.save()

    def read_queue(self, since: int) -> dict[JobKey, int]:
        """Returns the stored jobs that are no longer in it."""
        changed, departed, by_counts = find_changes(self.reader, self.location, self.queue, since)
        wait_for_count = self.reader.begin(operations.unmaterialized_jobs, self.location)
        due = jobs_to_read(self.queue, changed, departed, self.now, self.pool.poll_interval_seconds)
        self.state.unmaterialized_jobs = wait_for_count()
        if any(due) or not self.pool.is_dump:  # a dump without such jobs says nothing about them
            self.state.queue_read_at = self.now

        spread = list(due.running)[:: len(due.running) // (WHOLE_ADS + 1) + 1][:WHOLE_ADS]
        self.read_queued([{key: due.running.pop(key) for key in spread}], also=None)
        with ExitStack() as stack:
            helper = None
            if len(due.changed) > JOBS_FOR_TWO_READERS and self.pool.kind == Pool.Kind.LIVE:
                helper = stack.enter_context(open_pool(self.pool))
            given = self.read_queued(due, self.state.learned_attributes, helper)
        if by_counts and not given.issuperset(due.in_turn):
            return self.read_queue(0)  # the counts hid a job's leaving
        return departed

    def read_queued(
        self, parts: Sequence[Index], also: list[str] | None, helper: Reader | None = None
    ) -> set[JobKey]:
        """Returns the jobs that the schedd gave."""
        shares = [(self.reader, list(parts))]
        if helper:
            lower, upper = zip(*map(_halves, parts), strict=True)
            shares = [(self.reader, list(lower)), (helper, list(upper))]
        streams = [
            reader.stream(
                operations.queued_jobs, self.location, [p for p in share if p], self.survey, also
            )
            for reader, share in shares
        ]
        given = set[JobKey]()
        for batch in filter(None, chain.from_iterable(zip_longest(*streams))):
            self.learn_attributes(batch)
            self.store.queued(batch)
            given.update(batch)
        return given

    def read_history(self) -> None:
        state = self.state
        held = [] if self.pool.is_dump else [tuple(key) for key in state.newest_history]
        index = self.reader.call(operations.history_index, self.location, Scan.stop_at(held))
        scan = Scan(index, held)
        wanted = self.not_yet_stored(scan.new)
        missing = set(wanted)
        for batch in self.finished_jobs(wanted, scan.until):
            self.learn_attributes(batch)
            self.store.finished(batch)
            missing -= batch.keys()

        cut_short = bool(missing) or scan.lost_the_trail
        if scan.new and not held:
            cut_short = cut_short or len(index) == state.limits.get("HISTORY_HELPER_MAX_HISTORY")
        with transaction.atomic():
            if cut_short:
                boundary = next((key for key in scan.new if key in missing), scan.new[-1])
                self.record_gap(moment(seconds(stamp_time(index[boundary]))) or self.now)
            state.newest_history, state.history_error = scan.newest, ""
            if index or not self.pool.is_dump:
                state.history_read_at = self.now
            state.save()

    def not_yet_stored(self, keys: list[JobKey]) -> list[JobKey]:
        """A poll that ran out of time has stored some of a long backlog."""
        if self.pool.is_dump or len(keys) <= WHOLE_ADS:
            return keys
        since = int(self.history_was_read_at.timestamp()) if self.history_was_read_at else 0
        lately = Job.objects.filter(schedd=self.schedd, queued=False, read_time__gte=since)
        lately = lately.exclude(status=Status.VANISHED)
        stored = set[JobKey]()
        for batch in in_batches(keys):
            stored.update(lately.among(batch).values_list("cluster", "proc", "global_id"))
        return [key for key in keys if key not in stored]

    def finished_jobs(self, keys: Sequence[JobKey], until: JobKey | None) -> Iterator[JobBatch]:
        survey = replace(self.survey, keep_valid_values=self.pool.is_dump)
        newest, rest = keys[:WHOLE_ADS], keys[WHOLE_ADS:]
        if newest:
            request = self.location, newest, rest[0] if rest else until, survey
            yield from self.reader.stream(operations.finished_jobs, *request, None)
        if rest:
            request = self.location, rest, until, survey
            also = self.state.learned_attributes
            yield from self.reader.stream(operations.finished_jobs, *request, also)

    def close_departed(self, departed: dict[JobKey, int]) -> None:
        """Settle the jobs that left the queue and that the history did not account for."""
        same = {name: OuterRef(name) for name in ("schedd", "cluster", "proc", "submitted_at")}
        renamed = Job.objects.filter(**same, pk__gt=OuterRef("pk"))  # its GlobalJobId was edited
        for ids in in_batches(departed.values()):
            unaccounted = self.queue.filter(pk__in=ids)
            # One that was counted, and not named, may be there after all.
            keys = unaccounted.values_list("cluster", "proc", "global_id")
            there = self.read_queued([dict.fromkeys(keys, 0)], self.state.learned_attributes)
            unaccounted = unaccounted.exclude(pk__in=[departed[key] for key in there])
            with transaction.atomic():
                unaccounted.filter(Exists(renamed)).delete()
                vanished = unaccounted.exclude(status__in=ENDED).update(
                    status=Status.VANISHED, ended_hour=hour_of(self.now)
                )
                hours = set(unaccounted.values_list("ended_hour", flat=True))
                unaccounted.update(queued=False)
                rollups.tally_hours(self.schedd, hours)
                if vanished and not (self.pool.is_dump or self.state.history_error):
                    self.record_gap(self.now)

    def record_gap(self, ends_at: datetime) -> None:
        if self.history_was_read_at is None:
            self.state.history_starts_at = ends_at  # what ended before we came is not missing
            return
        self.schedd.gaps.get_or_create(
            found_at=self.now,
            defaults={"starts_at": min(self.history_was_read_at, ends_at), "ends_at": ends_at},
        )

    def learn_attributes(self, batch: JobBatch) -> None:
        names = set[str]().union(*(reading.values for reading in batch.values()))
        seen = sorted(name for name in names if name.startswith(self.survey.prefixes))
        wanted = progress.names_to_ask_for([*seen, *self.state.learned_attributes])
        self.state.learned_attributes = list({name.lower(): name for name in wanted}.values())[
            :MAX_LEARNED_ATTRIBUTES
        ]
