"""Work on a whole pool's usage, in steps. Polls go on meanwhile, and it can be resumed."""

from collections.abc import Iterator

from django.utils import timezone

from jobs.ingest.observer import Sighting, has_run_or_left
from jobs.models import Job, PollState
from pools.models import Pool
from usage import periods
from usage.accounting.evidence import Evidence, Trust
from usage.accounting.ledger import open_ledger
from usage.accounting.readings import COLUMNS, Reading
from usage.models import Book, Entry, Rate, Total

STEP = 2_000


def fill_from_stored_jobs() -> None:
    """After an upgrade from a version that kept no usage."""
    for book in Book.objects.exclude(filled_to=None).select_related("pool"):
        for state in PollState.objects.filter(schedd__pool=book.pool):
            periods.note_polled(state, is_first=False)
        while _fill_some(book.pool):
            pass


def begin_recount(pool: Pool) -> None:
    """Empties the totals, so that they can be made again with days in the portal's time zone."""
    with open_ledger(pool.pk) as ledger:
        Total.objects.filter(pool=pool).delete()
        Rate.objects.filter(meter__pool=pool).delete()
        ledger.book.zone, ledger.book.recounted_to = timezone.get_default_timezone_name(), b""
        ledger.book.save()


def recount(pool: Pool) -> Iterator[int]:
    """Yields the number of entries in each step."""
    while True:
        with open_ledger(pool.pk) as ledger:
            book = ledger.book
            if book.recounted_to is None:
                return
            rest = Entry.objects.filter(pool=pool, alias_of=None, key__gt=book.recounted_to)
            entries = list(rest.order_by("key").values_list("key", "evidence")[:STEP])
            for _, packed in entries:
                ledger.credits.add_job(Evidence.unpack(bytes(packed)))
            book.recounted_to = entries[-1][0] if entries else None
            book.save()
        yield len(entries)


def _fill_some(pool: Pool) -> bool:
    with open_ledger(pool.pk) as ledger:
        book = ledger.book
        if book.filled_to is None:
            return False
        # The pool is picked out afterwards, so that the database goes by the order of ids.
        rest = Job.objects.filter(pk__gt=book.filled_to).order_by("pk")
        rows = list(rest.values("pk", "schedd", *COLUMNS)[:STEP])
        schedds = set(pool.schedds.values_list("pk", flat=True))
        reading = Reading(pool.pk, Trust.STORED, int(pool.now.timestamp()))
        own = (
            Sighting(row, {}) for row in rows if row["schedd"] in schedds and has_run_or_left(row)
        )
        ledger.add(reading.jobs(own))
        ledger.add_names(reading.names)
        book.filled_to = rows[-1]["pk"] if rows else None
        book.save()
    return bool(rows)
