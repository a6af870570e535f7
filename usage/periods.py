"""For which times each schedd's history is known, and where it has gaps."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from django.db import transaction
from django.db.models import Min

from jobs.models import Job, PollState
from pools.models import Pool
from usage.models import Period

TICK = 300  # seconds; the pauses in a file are measured in these
NEAR = timedelta(hours=1)  # gaps that are closer are kept as one


class Gap(NamedTuple):
    """Jobs of this schedd that ended in this time may be missing."""

    starts_at: datetime
    ends_at: datetime
    schedd: str


@dataclass(frozen=True)
class Knowledge:
    known_from: dict[str, datetime]  # by schedd
    gaps: list[Gap]  # oldest first

    @property
    def begins_at(self) -> datetime | None:
        return min(self.known_from.values(), default=None)


@dataclass
class RecordTimes:
    """When the jobs of one schedd in one file ended."""

    first: int = 2**32
    last: int = 0
    ticks: set[int] = field(default_factory=set)

    def add(self, time: int) -> None:
        self.first, self.last = min(self.first, time), max(self.last, time)
        self.ticks.add(time // TICK)

    @property
    def longest_pause(self) -> timedelta:
        ticks = max((after - before for before, after in pairwise(sorted(self.ticks))), default=0)
        return timedelta(seconds=TICK * (ticks + 1))


def note_file(pool: Pool, schedd: str, times: RecordTimes) -> None:
    """Rotated files that follow each other are kept as one period."""
    new = Period(pool=pool, schedd=schedd, kind=Period.Kind.FILE, longest_pause=times.longest_pause)
    new.starts_at, new.ends_at = (datetime.fromtimestamp(t, UTC) for t in (times.first, times.last))
    with transaction.atomic():
        for old in Period.objects.filter(pool=pool, schedd=schedd, kind=new.kind):
            pause = max(old.longest_pause, new.longest_pause)
            if max(old.starts_at, new.starts_at) - min(old.ends_at, new.ends_at) <= pause:
                new.starts_at = min(old.starts_at, new.starts_at)
                new.ends_at, new.longest_pause = max(old.ends_at, new.ends_at), pause
                old.delete()
        new.save()


def note_polled(state: PollState, is_first: bool) -> None:
    """Keeps what a schedd's polls have read and missed. The schedd's own gaps expire.

    `is_first` if no earlier poll had read its history, so that nothing joins this to older periods.
    """
    schedd, read_at = state.schedd, state.history_read_at
    own = Period.objects.filter(pool=schedd.pool_id, schedd=schedd.name)
    fields = {"pool_id": schedd.pool_id, "schedd": schedd.name}
    polled = own.filter(kind=Period.Kind.POLLED).order_by("ends_at").last()
    if read_at is None:
        if state.history_error and polled is None:  # from now on, its jobs are missed
            now = schedd.pool.now
            Period.objects.create(**fields, kind=Period.Kind.POLLED, starts_at=now, ends_at=now)
        return
    noted_to = polled and polled.ends_at
    if polled is None or is_first:
        polled = Period(**fields, kind=Period.Kind.POLLED)
    if polled.pk is None or schedd.pool.is_dump:
        polled.starts_at = min(state.history_starts_at or _first_end(state) or read_at, read_at)
    polled.ends_at = read_at
    polled.save()

    found = schedd.gaps.filter(found_at__gte=noted_to) if noted_to else schedd.gaps.all()
    for starts_at, ends_at in found.order_by("ends_at").values_list("starts_at", "ends_at"):
        last = own.filter(kind=Period.Kind.GAP, ends_at__gte=starts_at - NEAR).first()
        gap = last or Period(**fields, kind=Period.Kind.GAP, starts_at=starts_at, ends_at=ends_at)
        gap.starts_at, gap.ends_at = min(gap.starts_at, starts_at), max(gap.ends_at, ends_at)
        gap.save()


def knowledge_of(pool: Pool) -> Knowledge:
    by_schedd = defaultdict(list)
    for period in Period.objects.filter(pool=pool):
        by_schedd[period.schedd].append(period)
    # Where history cannot be read, the time up to the last poll is a gap for as long as that lasts.
    unread = pool.schedds.filter(poll_state__history_error__gt="")
    unread_to = dict(unread.values_list("name", "polled_at"))
    known_from, gaps = {}, []
    for schedd, periods in sorted(by_schedd.items()):
        if to := unread_to.get(schedd):
            periods.append(Period(kind=Period.Kind.POLLED, starts_at=to, ends_at=to))
        known_from[schedd] = min(period.starts_at for period in periods)
        gaps += [Gap(*times, schedd) for times in gaps_in(periods)]
    return Knowledge(known_from, sorted(gaps))


def gaps_in(periods: list[Period]) -> list[tuple[datetime, datetime]]:
    """Those of one schedd: what polls missed or did not reach, and no file has.

    After a rotated file there is a pause with no record. It is no gap unless it is longer than the
    pauses inside the file.
    """
    files = [period for period in periods if period.kind == Period.Kind.FILE]
    whole = min(p.starts_at for p in periods), max(p.ends_at for p in periods)
    gaps = _without([whole], (p for p in periods if p.kind == Period.Kind.POLLED))
    gaps += [(p.starts_at, p.ends_at) for p in periods if p.kind == Period.Kind.GAP]
    pauses: dict[datetime, timedelta] = defaultdict(timedelta)
    for file in files:
        for edge in (file.starts_at, file.ends_at):
            pauses[edge] = max(pauses[edge], file.longest_pause)
    return [
        (start, end)
        for start, end in _without(sorted(gaps), files)
        if end - start > max(pauses[start], pauses[end])
    ]


def _without(
    times: list[tuple[datetime, datetime]], periods: Iterable[Period]
) -> list[tuple[datetime, datetime]]:
    for period in periods:
        times = [
            (start, end)
            for first, last in times
            for start, end in (
                (first, min(last, period.starts_at)),
                (max(first, period.ends_at), last),
            )
            if start < end
        ]
    return times


def _first_end(state: PollState) -> datetime | None:
    finished = Job.objects.filter(schedd=state.schedd, queued=False)
    hour = finished.aggregate(first=Min("ended_hour"))["first"]
    first: datetime | None = finished.filter(ended_hour=hour).aggregate(at=Min("ended_at"))["at"]
    return first
