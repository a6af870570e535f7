"""The sample pool as a source of ads."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import cast

import classad2

from pools.condor.ads.ids import JobId, JobKey, Listing, stamp
from pools.condor.ads.projection import Values
from pools.condor.sources.base import (
    CollectorStatus,
    CondorError,
    JobSource,
    Location,
    SamplePool,
    Source,
)
from pools.condor.sources.sample.accounting_ads import accounting_ads, negotiator_settings
from pools.condor.sources.sample.campus import CAMPUS_SCHEDD, CampusSchedd, campus_slots
from pools.condor.sources.sample.daemon_ads import SILENT_SCHEDD, daemon_ads
from pools.condor.sources.sample.job_ads import global_id, job_ad, schedd_name
from pools.condor.sources.sample.slot_ads import VERSION, slot_ads
from pools.condor.sources.sample.timetable import (
    DAY,
    LARGE_POOL_JOBS,
    SEAT_CORES,
    SampleJob,
    Timetable,
)

# A large sample opens with a shorter history, of about as many jobs as its queue has.
LARGE_POOL_HISTORY_SECONDS = 9 * 3600


def history_seconds(jobs: int) -> int:
    return DAY if jobs < LARGE_POOL_JOBS else LARGE_POOL_HISTORY_SECONDS


class SampleSource:
    def __init__(self, origin: SamplePool) -> None:
        self._origin = origin
        self.timetable = Timetable(origin.seed, origin.jobs)
        self._numbers = {schedd_name(n): n for n in range(self.timetable.schedds)}

    def schedds(self) -> list[Location]:
        timetable, now = self.timetable, self._origin.now
        seats = len(SEAT_CORES) * timetable.machines // len(self._numbers)
        running = sum(bool(timetable.running(seat, now)) for seat in timetable.seats(schedd=0))
        names = [*self._numbers, CAMPUS_SCHEDD, SILENT_SCHEDD]
        limits = [running * 21 // 20, *[4 * seats] * (len(names) - 1)]  # the first is near it
        return [Location(name, "", VERSION, most) for name, most in zip(names, limits, strict=True)]

    def slots(self, attributes: list[str]) -> Iterator[classad2.ClassAd]:
        for machine in range(self.timetable.machines):
            yield from slot_ads(self.timetable, machine, self._origin.now)
        yield from campus_slots()

    def whole_slots(self, names: Collection[str]) -> Iterator[classad2.ClassAd]:
        return (slot for slot in self.slots([]) if slot["Name"] in names)

    def other_ads(self, types: list[str], attributes: list[str]) -> Iterator[classad2.ClassAd]:
        yield from daemon_ads(self.timetable, self._origin.now)
        yield from accounting_ads(self.timetable, self._origin.now)

    def negotiator_settings(self, names: Collection[str]) -> dict[str, float]:
        return negotiator_settings(self.timetable, self._origin.now)

    def collector_status(self) -> CollectorStatus:
        return CollectorStatus()

    def schedd(self, location: Location) -> "SampleSchedd | CampusSchedd":
        if location.name == CAMPUS_SCHEDD:
            return CampusSchedd(self._origin.now)
        if location.name == SILENT_SCHEDD:
            raise CondorError("The schedd did not answer.")
        return SampleSchedd(self.timetable, self._numbers[location.name], self._origin)


class SampleSchedd(JobSource):
    def __init__(self, timetable: Timetable, number: int, origin: SamplePool) -> None:
        self._timetable, self._number, self._now = timetable, number, origin.now
        self._depth = history_seconds(origin.jobs)

    def queue_length(self) -> int:
        return len(self.listing(None).stamps)

    def listing(self, expected_jobs: int | None) -> Listing:
        seats = self._timetable.seats(self._number)
        jobs = [job for seat in seats for job in self._timetable.queued(seat, self._now)]
        jobs += self._timetable.stuck(self._now) if self._number == 0 else ()
        return Listing({(job.cluster, job.seat.proc): stamp(*job.state(self._now)) for job in jobs})

    def queued(self, jobs: Iterable[JobId], attributes: list[str]) -> Iterator[classad2.ClassAd]:
        return self._ads(job for job in self._find(jobs) if self._now < job.left)

    def history_listing(self, until: JobKey | None) -> dict[JobKey, int]:
        last = self._timetable.find(*until[:2]) if until else None
        since = max(self._now - self._depth, last.left if last else 0)
        jobs = [
            job
            for seat in self._timetable.seats(self._number)
            for job in self._timetable.finished(seat, since, self._now)
            if last is None or _order(job) > _order(last)
        ]
        return {
            (job.cluster, job.seat.proc, global_id(job)): stamp(*job.state(self._now))
            for job in sorted(jobs, key=_order, reverse=True)
        }

    def finished(
        self, stamps: Mapping[JobKey, int], until: JobKey | None, attributes: list[str]
    ) -> Iterator[classad2.ClassAd]:
        jobs = self._find(key[:2] for key in stamps)
        return self._ads(job for job in jobs if job.left <= self._now)

    def runs(self, since: int, attributes: list[str]) -> list[classad2.ClassAd]:
        return []

    def limits(self) -> dict[str, int]:
        return {}

    def _find(self, jobs: Iterable[JobId]) -> Iterator[SampleJob]:
        stuck = {(job.cluster, job.seat.proc): job for job in self._timetable.stuck(self._now)}
        return (stuck.get(job) or self._timetable.find(*job) for job in jobs)

    def _ads(self, jobs: Iterable[SampleJob]) -> Iterator[classad2.ClassAd]:
        return (job_ad(self._timetable, job, self._now) for job in jobs)


def past_daemons(source: Source, times: Sequence[int]) -> list[list[Values]]:
    """Every daemon's ad at each of those moments: an operation for the sample pool alone."""
    timetable = cast(SampleSource, source).timetable
    return [
        [{name.lower(): ad[name] for name in ad} for ad in daemon_ads(timetable, time)]
        for time in times
    ]


def _order(job: SampleJob) -> tuple[int, int, int]:
    return job.left, job.cluster, job.seat.proc
