"""What a job's evidence adds to the totals. All is in integers, so that it can be taken back."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, time, timedelta
from functools import lru_cache
from operator import add, sub
from typing import NamedTuple, TypeVar
from zoneinfo import ZoneInfo

from usage.accounting.evidence import Evidence, Outcome
from usage.accounting.stretches import Stretch, stretches_of

K = TypeVar("K")

QUARTER_HOUR = 900  # every time zone's midnight is on one


class Cell(NamedTuple):
    """Whose usage it is."""

    pilots: bool
    group: int
    owner: int
    workflow: int
    site: int


class Amounts(NamedTuple):
    """The figures of a `Total`."""

    core_seconds: int = 0
    gpu_seconds: int = 0
    memory_mb_seconds: int = 0
    memory_used_mb_seconds: int = 0
    cpu_seconds: int = 0
    measured_core_seconds: int = 0
    lost_core_seconds: int = 0
    estimated_core_seconds: int = 0
    succeeded_jobs: int = 0
    failed_jobs: int = 0
    removed_jobs: int = 0
    unknown_jobs: int = 0


class Holding(NamedTuple):
    """The figures of a `Rate`, which are the first four amounts for one second."""

    cores: int
    gpus: int
    memory_mb: int
    memory_used_mb: int


_ONE_JOB = {
    Outcome.SUCCEEDED: Amounts(succeeded_jobs=1),
    Outcome.FAILED: Amounts(failed_jobs=1),
    Outcome.REMOVED: Amounts(removed_jobs=1),
    Outcome.UNKNOWN: Amounts(unknown_jobs=1),
}


class Credits:
    """Changes to a pool's totals and rates. `meters` has how far each of them has counted."""

    def __init__(self, zone: str, meters: Mapping[int, int]) -> None:
        self.zone, self.meters = zone, meters
        self.totals: dict[tuple[int, Cell], Sequence[int]] = {}  # by day
        self.rates: dict[tuple[int, int, Cell], Sequence[int]] = {}  # by meter and since

    def add_job(self, evidence: Evidence, sign: int = 1) -> None:
        if evidence.has_copy or not evidence.job_records:
            return
        job = evidence.job
        whose = job.is_pilot, job.group or 0, job.owner or 0, job.workflow or 0
        site = 0
        for stretch in stretches_of(job, evidence.runs):
            site = stretch.site
            cell = Cell(*whose, site)
            holding = Holding(
                stretch.cores, stretch.gpus, stretch.memory_mb, job.memory_used_mb or 0
            )
            self._add_stretch(cell, stretch, holding, sign)
            if stretch.meter:
                self.add_running(stretch.meter, stretch.end, cell, holding, sign)
        if job.outcome:
            day, _ = day_of(job.ended, self.zone)
            cell = Cell(*whose, job.site or site)
            add_to(self.totals, (day, cell), _ONE_JOB[Outcome(job.outcome)], sign)

    def add_running(self, meter: int, since: int, cell: Cell, holding: Holding, sign: int) -> None:
        """The time up to the meter goes to the totals, and the rest is left to a rate."""
        counted_to = self.meters[meter]
        add_to(self.rates, (meter, since if since > counted_to else 0, cell), holding, sign)
        if since < counted_to:
            for day, start, end in days(since, counted_to, self.zone):
                amounts = Amounts(*(each * (end - start) for each in holding))
                add_to(self.totals, (day, cell), amounts, sign)

    def _add_stretch(self, cell: Cell, stretch: Stretch, holding: Holding, sign: int) -> None:
        cores, gpus, memory_mb, memory_used_mb = holding
        cpu_left, lost_until = stretch.cpu_seconds or 0, stretch.start + stretch.lost_seconds
        for day, start, end in days(stretch.start, stretch.end, self.zone):
            seconds = end - start
            cpu = cpu_left if end == stretch.end else cpu_left * seconds // (stretch.end - start)
            cpu_left -= cpu
            amounts = Amounts(
                core_seconds=cores * seconds,
                gpu_seconds=gpus * seconds,
                memory_mb_seconds=memory_mb * seconds,
                memory_used_mb_seconds=memory_used_mb * seconds,
                cpu_seconds=cpu,
                measured_core_seconds=0 if stretch.cpu_seconds is None else cores * seconds,
                lost_core_seconds=cores * max(min(end, lost_until) - start, 0),
                estimated_core_seconds=cores * seconds if stretch.is_estimated else 0,
            )
            add_to(self.totals, (day, cell), amounts, sign)


def add_to(sums: dict[K, Sequence[int]], key: K, figures: Sequence[int], sign: int = 1) -> None:
    if before := sums.get(key):
        sums[key] = list(map(add if sign > 0 else sub, before, figures))
    else:
        sums[key] = figures if sign > 0 else [-each for each in figures]


def days(start: int, end: int, zone: str) -> Iterator[tuple[int, int, int]]:
    """Cuts a time at each midnight. Gives each part's day, start and end; at least one part."""
    while True:
        day, midnight = day_of(start, zone)
        yield day, start, min(end, midnight)
        if end <= midnight:
            return
        start = midnight


def day_of(moment: int, zone: str) -> tuple[int, int]:
    """The day's ordinal, and the midnight that ends it."""
    return _day_of(moment - moment % QUARTER_HOUR, zone)


@lru_cache(maxsize=50_000)
def _day_of(moment: int, zone: str) -> tuple[int, int]:
    local = datetime.fromtimestamp(moment, ZoneInfo(zone))
    midnight = datetime.combine(local.date() + timedelta(days=1), time(), local.tzinfo)
    if midnight.timestamp() <= moment:  # the clocks were put back across it
        midnight += timedelta(days=1)
    return midnight.toordinal() - 1, int(midnight.timestamp())
