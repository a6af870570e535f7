"""What a report does not know."""

from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from pools.models import Pool
from usage import periods
from usage.models import Book
from usage.periods import Gap
from web.ranges import Range
from web.templatetags.web import clock

MAX_NAMED = 5


@dataclass(frozen=True)
class Caveats:
    zone: str  # of the days
    known_from: datetime | None  # the earliest history of any schedd
    gaps: list[Gap]  # those in the range
    notes: list[str]  # the rest, in sentences


def caveats_of(pool: Pool, period: Range) -> Caveats:
    book = Book.objects.filter(pool=pool).first() or Book()
    knowledge = periods.knowledge_of(pool)
    begins_at, notes = knowledge.begins_at, []
    if book.filled_to is not None:
        notes.append("The jobs from before the upgrade have not all been counted yet.")
    if book.recounted_to is not None:
        notes.append("A recount is incomplete. If it has stopped, run recount_usage again.")
    if book.zone != (zone := timezone.get_default_timezone_name()):
        notes.append(f"Days are those of {book.zone}. To count them in {zone}, run recount_usage.")
    if begins_at is None:
        notes.append("No history has been read, so finished jobs are missing.")
    elif begins_at > period.start:
        notes.append(
            f"History is known from {clock(begins_at)}. Jobs that ended earlier are missing."
        )
    # A schedd's first job is rarely the pool's first, so only later days are worth a note.
    later = [
        f"{schedd} from {timezone.localdate(since)}"
        for schedd, since in knowledge.known_from.items()
        if begins_at and since > period.start and (since - begins_at).days
    ]
    if later:
        notes.append(f"The history of some schedds begins later: {_some(later)}.")
    behind = [
        f"{schedd} ({clock(schedd.polled_at) if schedd.polled_at else 'never read'})"
        for schedd in pool.schedds.all()
        if schedd.stale and not (schedd.polled_at and schedd.polled_at >= period.end)
    ]
    if behind:
        notes.append(f"Stale schedds count only until they were last read: {_some(behind)}.")
    gaps = [g for g in knowledge.gaps if g.starts_at < period.end and g.ends_at > period.start]
    return Caveats(book.zone, begins_at, gaps, notes)


def _some(items: list[str]) -> str:
    more = f", and {len(items) - MAX_NAMED} more" if len(items) > MAX_NAMED else ""
    return ", ".join(items[:MAX_NAMED]) + more
