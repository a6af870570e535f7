"""Accounts for what one poll of one schedd reads."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from django.db.models import QuerySet

from jobs.ingest.observer import Sighting
from jobs.models import Job, PollState
from pools.condor import JobKey
from pools.models import Schedd
from usage import periods
from usage.accounting.evidence import Trust
from usage.accounting.ledger import open_ledger
from usage.accounting.readings import COLUMNS, Reading, Report, entry_key
from usage.models import Meter


class Accountant:
    """A `jobs.ingest.observer.Observer`."""

    def __init__(self, schedd: Schedd) -> None:
        self.schedd, self.pool = schedd, schedd.pool
        self.started = int(self.pool.now.timestamp())
        read = PollState.objects.filter(schedd=schedd, history_read_at__isnull=False)
        self.is_first = not read.exists()

    @cached_property
    def meter(self) -> Meter | None:
        """A dump's jobs ran until they were printed, and no further."""
        if self.pool.is_dump:
            return None
        return Meter.objects.get_or_create(
            pool=self.pool, of_schedd=self.schedd, defaults={"counted_to": self.started}
        )[0]

    def saw_jobs(self, sightings: Sequence[Sighting]) -> None:
        self._add(Reading.jobs, sightings, self.started)

    def saw_epochs(self, sightings: Sequence[Sighting]) -> None:
        self._add(Reading.epochs, sightings, self.started)

    def saw_renamed(self, key: JobKey, other: JobKey) -> None:
        with open_ledger(self.pool.pk) as ledger:
            ledger.join(entry_key(self.pool.pk, key), entry_key(self.pool.pk, other))

    def saw_vanish(self, jobs: QuerySet[Job]) -> None:
        sightings = [Sighting(row, {}) for row in jobs.values(*COLUMNS)]
        self._add(Reading.jobs, sightings, self.meter.counted_to if self.meter else 0)

    def poll_ended(self, state: PollState, is_complete: bool) -> None:
        periods.note_polled(state, self.is_first)
        if is_complete and self.meter:
            with open_ledger(self.pool.pk) as ledger:
                ledger.advance(self.meter.pk, self.started)

    def _add(
        self,
        read: Callable[[Reading, Sequence[Sighting]], Iterator[Report]],
        sightings: Sequence[Sighting],
        seen_running_at: int,
    ) -> None:
        if not sightings:
            return
        meter, now = self.meter.pk if self.meter else 0, int(self.pool.now.timestamp())
        reading = Reading(self.pool.pk, Trust.POLL, now, meter, seen_running_at)
        reports = list(read(reading, sightings))
        with open_ledger(self.pool.pk) as ledger:
            ledger.add_names(reading.names)
            ledger.add(reports)
