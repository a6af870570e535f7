"""One poll of one schedd. It can be killed anywhere and run again."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import chain, zip_longest

from django.db.models import Q

from jobs.ads import progress
from jobs.columns import Labels, job_attributes
from jobs.ingest import changes, day_sums, rollups, runs
from jobs.ingest.history import Scan
from jobs.ingest.observer import Observer
from jobs.ingest.store import JobStore
from jobs.models import Job, PollState
from jobs.status import ENDED, GRID
from pools.condor import (
    CondorError,
    JobId,
    Listing,
    NoAnswerError,
    Projection,
    Reader,
    Reading,
    operations,
    stamp_time,
)
from pools.condor.operations import JobBatch
from pools.models import Pool, Schedd
from pools.polling.leases import Lease
from pools.polling.readers import be_careful, open_pool, open_schedd
from pools.values import moment, seconds

log = logging.getLogger(__name__)

WORTH_TWO_READERS = 30_000  # jobs; one process then works while the other waits for the schedd
# After an edit to the projection, a pool's polls read this many jobs again in each round.
REREAD_PER_ROUND = 100_000
MAX_LEARNED_ATTRIBUTES = 400
EPOCH_OVERLAP_SECONDS = 60


def attributes_of_jobs(pool: Pool) -> tuple[str, ...]:
    return *job_attributes(Labels.of(pool)), *runs.JOB_ATTRIBUTES


def poll_schedd(
    schedd: Schedd,
    projection: Projection,
    lease: Lease,
    observer: Observer,
    full: bool = False,
    insist: bool = False,
) -> None:
    """With `full`, every queued job is read again. With `insist`, it does not back off."""
    with open_schedd(schedd, insist) as reader:
        poll = _Poll(schedd, projection, lease, reader, observer, full)
        try:
            # A schedd writes a job's history before it drops the job. So with the queue first,
            # whatever has left the queue is in the history.
            listing, found = poll.list_and_compare()
            poll.fetch(listing, found)
            poll.read_history(listing)
            poll.read_epochs(listing)
            poll.close(listing, found.departed)
        finally:
            poll.roll_up()


class _Poll:
    """The steps of `poll_schedd`, in its order."""

    def __init__(
        self,
        schedd: Schedd,
        projection: Projection,
        lease: Lease,
        reader: Reader,
        observer: Observer,
        full: bool,
    ) -> None:
        self.schedd, self.lease, self.reader, self.full = schedd, lease, reader, full
        self.started = schedd.pool.now
        self.state, _ = PollState.objects.get_or_create(schedd=schedd)
        self.store = JobStore(schedd, self.state, lease, observer)
        self.history_was_read_at = self.state.history_read_at
        self.slow_rules = set() if full else projection.rule_keys & set(schedd.slow_rules)
        self.projection = projection.without(self.slow_rules)
        self.has_read_queue = False
        self.is_up_to_date = False  # every queued job has been read with this projection
        self.is_complete = False
        if self.store.queue.filter(is_costly=True).exists():
            be_careful(schedd)  # however long ago the last poll was
        if full or self.state.projection_digest != projection.digest:
            self.state.projection_digest = projection.digest
            self.state.generation += 1
            with lease.transaction():
                self.state.save()
                self._note_rules()

    def list_and_compare(self) -> tuple[Listing, changes.Changes]:
        expected = self.state.queue_length
        wait_for_listing = self.reader.begin(operations.listing, self.schedd.location, expected)
        stored = self.store.last_seen()
        listing = wait_for_listing()
        self.state.queue_length = len(listing.stamps)
        self.state.factories = dict(listing.unmaterialized_jobs)
        self.state.unmaterialized_jobs = sum(listing.unmaterialized_jobs.values())
        now, interval = int(self.started.timestamp()), self.schedd.pool.poll_interval_seconds
        return listing, changes.compare(
            listing.stamps, stored, self.state.generation, now, interval
        )

    def fetch(self, listing: Listing, found: changes.Changes) -> None:
        share = REREAD_PER_ROUND // max(self.schedd.pool.schedds.filter(listed=True).count(), 1)
        outdated = found.outdated if self.full else found.outdated[:share]
        refresh = {*found.refresh, *self._pilots_in_doubt(listing)}
        due = list(dict.fromkeys([*found.new, *found.changed, *outdated, *sorted(refresh)]))
        whole = changes.to_read_whole(due, found.new, listing.stamps)
        self._save(self._queued(self.reader, sorted(whole), also=None), queued=True)
        self._save(self._projected(sorted(set(due) - whole)), queued=True)
        self.is_up_to_date = len(outdated) == len(found.outdated)
        self.has_read_queue = bool(listing.stamps) or not listing.is_snapshot

    def read_history(self, listing: Listing) -> None:
        self.state.limits = self.reader.call(operations.limits, self.schedd.location)
        try:
            self._read_history(listing.is_snapshot)
        except CondorError as error:
            # It may keep no history. If it is the schedd itself that has gone, this raises again.
            self._after(error)
            self.reader.call(operations.queue_length, self.schedd.location)
            log.warning("%s: %s", self.schedd, error)
            self.state.history_error = str(error)

    def read_epochs(self, listing: Listing) -> None:
        attributes = *job_attributes(self.store.labels), *runs.EPOCH_ATTRIBUTES
        since = 0 if listing.is_snapshot else self.state.epochs_read_to
        request = self.schedd.location, since, Projection(attributes)
        newest = 0
        try:
            for records in self.reader.stream(operations.runs, *request):
                self._mind_costly(reading for _, reading in records)
                self.store.save_epochs(records)
                written = (seconds(each.values.get("epochwritedate")) for _, each in records)
                newest = max(newest, *filter(None, written), 0)
        except CondorError as error:  # most often, it keeps none
            self._after(error)
            return
        # The next poll reads again what was written during this one, whose jobs it knows better.
        read_to = min(newest, int(self.started.timestamp()) - EPOCH_OVERLAP_SECONDS)
        self.state.epochs_read_to = max(since, read_to)

    def close(self, listing: Listing, departed: Sequence[JobId]) -> None:
        vanished = self.store.close(departed)
        if vanished and not (listing.is_snapshot or self.state.history_error):
            with self.lease.transaction():
                self._record_gap(self.started)
        self.is_complete = True

    def roll_up(self) -> None:
        with self.lease.transaction():
            rollups.roll_up_queue(self.schedd)
            day_sums.add_past_days(self.schedd)
            if self.has_read_queue:  # no sooner, or pages would take the missing rollups for zeros
                self.state.queue_read_at = self.started
            self.state.save()
            self._note_rules()
            self.store.observer.poll_ended(self.state, self.is_complete)

    def _pilots_in_doubt(self, listing: Listing) -> list[JobId]:
        """That a CE has gone down, or has come back, shows in no listing."""
        pilots = Job.objects.filter(worker_tag__gt="", universe=GRID).filter(
            Q(grid_id=None) | Q(grid_down_since__isnull=False)
        )
        # The schedd is compared here, so that the database goes by its index of tags.
        rows = pilots.exclude(status__in=ENDED).values_list("schedd", "cluster", "proc")
        return [
            (c, p) for schedd, c, p in rows if schedd == self.schedd.pk and (c, p) in listing.stamps
        ]

    def _projected(self, jobs: Sequence[JobId]) -> Iterator[JobBatch]:
        also = self.state.learned_attributes
        if len(jobs) < WORTH_TWO_READERS:
            yield from self._queued(self.reader, jobs, also)
            return
        middle = len(jobs) // 2
        with open_pool(self.schedd.pool) as second:
            halves = (
                self._queued(self.reader, jobs[:middle], also),
                self._queued(second, jobs[middle:], also),
            )
            yield from filter(None, chain.from_iterable(zip_longest(*halves)))

    def _queued(
        self, reader: Reader, jobs: Sequence[JobId], also: list[str] | None
    ) -> Iterator[JobBatch]:
        request = self.schedd.location, jobs, self.projection, also
        return reader.stream(operations.queued_jobs, *request) if jobs else iter(())

    def _read_history(self, is_snapshot: bool) -> None:
        state = self.state
        last_seen = [] if is_snapshot else [tuple(key) for key in state.newest_history]
        request = self.schedd.location, Scan.stop_at(last_seen)
        scan = Scan(self.reader.call(operations.history_listing, *request), last_seen)
        stored = self.store.already_finished({key: scan.stamps[key] for key in scan.new})
        wanted = [key for key in scan.new if key not in stored]
        newest, rest = wanted[: changes.WHOLE_ADS], wanted[changes.WHOLE_ADS :]
        projection = replace(self.projection, keep_valid_values=is_snapshot)
        missing = {key[:2] for key in wanted}
        for keys, until in ((newest, rest[0] if rest else scan.until), (rest, scan.until)):
            also = None if keys is newest else state.learned_attributes
            stamps = {key: scan.stamps[key] for key in keys}
            arguments = self.schedd.location, stamps, until, projection, also
            batches = self.reader.stream(operations.finished_jobs, *arguments) if keys else ()
            missing -= self._save(batches, queued=False)

        with self.lease.transaction():
            if cut_at := scan.cut_at(missing, state.limits.get("HISTORY_HELPER_MAX_HISTORY")):
                self._record_gap(moment(seconds(stamp_time(scan.stamps[cut_at]))) or self.started)
            state.newest_history, state.history_error = scan.newest, ""
            if scan.stamps or not is_snapshot:
                state.history_read_at = self.started
            state.save()

    def _save(self, batches: Iterable[JobBatch], queued: bool) -> set[JobId]:
        """Also learns from them what the next request should ask for, and what it should not."""
        saved: set[JobId] = set()
        for batch in filter(None, batches):
            self._mind_costly(batch.values())
            if slow_rules := set(next(iter(batch.values())).slow_rules) - self.slow_rules:
                self.slow_rules.update(slow_rules)
                self.projection = self.projection.without(slow_rules)
                with self.lease.transaction():  # before any job is stored without their results
                    self.schedd.save_fields(slow_rules=sorted(self.slow_rules))
            self.store.save(batch, queued)
            saved.update(() if queued else (key[:2] for key in batch))
            self.state.learned_attributes = _to_ask_for(batch, self.state.learned_attributes)
        return saved

    def _mind_costly(self, readings: Iterable[Reading]) -> None:
        if any(reading.is_costly for reading in readings):
            be_careful(self.schedd)

    def _after(self, error: CondorError) -> None:
        if isinstance(error, NoAnswerError):
            be_careful(self.schedd)

    def _note_rules(self) -> None:
        keys = [constraint.key for constraint in self.projection.constraints]
        known = self.schedd.known_constraints
        self.schedd.save_fields(
            known_constraints=[key for key in keys if self.is_up_to_date or key in known],
            slow_rules=sorted(self.slow_rules),
        )

    def _record_gap(self, ends_at: datetime) -> None:
        if self.history_was_read_at is None:
            self.state.history_starts_at = ends_at  # what ended before we came is not missing
            return
        self.schedd.gaps.get_or_create(
            found_at=self.started,
            defaults={"starts_at": min(self.history_was_read_at, ends_at), "ends_at": ends_at},
        )


def _to_ask_for(batch: JobBatch, learned: list[str]) -> list[str]:
    """The progress attributes, whose names carry tags that the payload chose."""
    names = set[str]().union(*(reading.values for reading in batch.values()))
    seen = sorted(name for name in names if name.startswith(progress.PREFIX))
    spellings = {name.lower(): name for name in progress.names_to_ask_for([*seen, *learned])}
    return list(spellings.values())[:MAX_LEARNED_ATTRIBUTES]
