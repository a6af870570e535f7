"""Stored dumps as a source of ads. Nothing here contacts any address."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import NamedTuple, cast

import classad2

from pools.condor.ads.ad import safe_ads, unmaterialized_jobs
from pools.condor.ads.ids import JobId, JobKey, Listing, stamp_time
from pools.condor.sources.base import CollectorStatus, DumpedPool, JobSource, Location, Source
from pools.condor.sources.dumps.projection import projected
from pools.condor.sources.dumps.records import Kind, Record, records

ONE_MOMENT_SECONDS = 600
_IDENTITY = ("mytype", "name", "scheddname", "negotiatorname")  # of an ad in a collector


@dataclass(frozen=True, eq=False)
class Part:
    """One file's slots, or its jobs in one schedd's queue."""

    file: int  # its place in the order of import
    file_name: str
    schedd: str | None  # None for slots
    records: list[Record]

    @cached_property
    def server_time(self) -> int:
        return max(record.time * record.has_server_time for record in self.records)


class Replacement(NamedTuple):
    """Ads of one file that no longer count, because of another. Both by their place."""

    file: int
    by: int
    kind: Kind
    ads: int


@dataclass
class DumpedSchedd(JobSource):
    queue: dict[JobKey, Record] = field(default_factory=dict)
    history: dict[JobKey, Record] = field(default_factory=dict)
    clusters: list[Record] = field(default_factory=list)
    epochs: dict[tuple[int, JobKey | None, int], Record] = field(default_factory=dict)

    def add(self, record: Record) -> None:
        """Of two ads of one job, the finished one wins, then the newer, then the later import.

        But a job can come back from `removed`: it is held if its grid resource will not let it go.
        """
        if record.kind == "run":
            self.epochs[record.time, record.key, record.stamp] = record
            return
        if record.key is None:
            self.clusters.append(record)
            return
        ended = self.history.get(record.key)
        if ended and 0 < stamp_time(ended.stamp) < stamp_time(record.stamp):
            del self.history[record.key]
        jobs = self.history if record.kind == "finished" else self.queue
        if record.time >= jobs.get(record.key, record).time:
            jobs[record.key] = record

    def queue_length(self) -> int:
        return len(self._still_queued())

    def listing(self, expected_jobs: int | None) -> Listing:
        stamps = {key[:2]: job.stamp for key, job in self._still_queued().items()}
        return Listing(stamps, unmaterialized_jobs(_ads(self.clusters)), is_snapshot=True)

    def queued(self, jobs: Iterable[JobId], attributes: list[str]) -> Iterator[classad2.ClassAd]:
        wanted = set(jobs)
        queue = self._still_queued()
        return _ads([queue[key] for key in sorted(queue) if key[:2] in wanted], attributes)

    def history_listing(self, until: JobKey | None) -> dict[JobKey, int]:
        stamps = {key: job.stamp for key, job in self.history.items()}
        return stamps | dict.fromkeys(self._known_only_by_runs(), 0)

    def finished(
        self, stamps: Mapping[JobKey, int], until: JobKey | None, attributes: list[str]
    ) -> Iterator[classad2.ClassAd]:
        yield from _ads([self.history[key] for key in stamps if key in self.history], attributes)
        for ad in _ads([run for key, run in self._known_only_by_runs().items() if key in stamps]):
            ad.pop("JobStatus", None)  # an epoch record always says that the job is running
            yield ad

    def runs(self, since: int, attributes: list[str]) -> Iterator[classad2.ClassAd]:
        return _ads(
            [self.epochs[key] for key in sorted(self.epochs) if key[0] >= since], attributes
        )

    def _still_queued(self) -> dict[JobKey, Record]:
        return {key: job for key, job in self.queue.items() if key not in self.history}

    def _known_only_by_runs(self) -> dict[JobKey, Record]:
        """Each with its last run."""
        runs = {run.key: run for _, run in sorted(self.epochs.items()) if run.key}
        return {k: run for k, run in runs.items() if k not in self.queue and k not in self.history}

    def limits(self) -> dict[str, int]:
        return {}


class DumpSource:
    def __init__(self, origin: DumpedPool) -> None:
        self._schedds: dict[str, DumpedSchedd] = defaultdict(DumpedSchedd)
        self.parts: list[Part] = []
        self._others: dict[str, list[Record]] = {}  # of the last file of each name that has any
        for file, (file_name, path) in enumerate(origin.files):
            own: dict[str | None, list[Record]] = defaultdict(list)
            others = []
            for record in records(path):
                if record.kind in ("finished", "run"):
                    self._schedds[record.name].add(record)
                elif record.kind == "other":
                    others.append(record)
                else:
                    own[None if record.kind == "slot" else record.name].append(record)
            self.parts += [Part(file, file_name, schedd, found) for schedd, found in own.items()]
            if others:
                self._others[file_name] = others
        replaced = _replaced(self.parts)
        current = sorted(
            (p for p in self.parts if p not in replaced), key=lambda part: part.server_time
        )
        for part in current:
            if part.schedd is not None:
                for record in part.records:
                    self._schedds[part.schedd].add(record)
        self._slots = _newest_slots([part for part in current if part.schedd is None])

    def schedds(self) -> list[Location]:
        return [Location(name) for name in self._schedds]

    def slots(self, attributes: list[str]) -> Iterator[classad2.ClassAd]:
        return _ads(self._slots)

    def whole_slots(self, names: Collection[str]) -> Iterator[classad2.ClassAd]:
        return _ads([slot for slot in self._slots if slot.name in names])

    def other_ads(self, types: list[str], attributes: list[str]) -> Iterator[classad2.ClassAd]:
        by_age = sorted(chain(*self._others.values()), key=lambda record: record.time)
        ads = safe_ads(_ads(by_age, _IDENTITY))
        newest = {
            tuple(map(ad.value, _IDENTITY)): record for ad, record in zip(ads, by_age, strict=True)
        }
        return _ads(list(newest.values()), attributes)

    def negotiator_settings(self, names: Collection[str]) -> dict[str, float]:
        return {}

    def collector_status(self) -> CollectorStatus:
        return CollectorStatus()

    def schedd(self, location: Location) -> DumpedSchedd:
        return self._schedds[location.name]


def replacements(source: Source, files: list[int]) -> list[list[Replacement]]:
    """For each of these files: what its import replaced, and what has replaced parts of it."""
    parts = cast(DumpSource, source).parts
    now, found = _replaced(parts), []
    for file in files:
        before = _replaced([part for part in parts if part.file < file])
        counts = Counter(
            (part.file, by.file, record.kind)
            for part, by in now.items()
            if part.file == file or (by.file == file and part not in before)
            for record in part.records
        )
        found.append([Replacement(*which, ads) for which, ads in counts.items()])
    return found


def _replaced(parts: list[Part]) -> dict[Part, Part]:
    """The parts that do not count, each with the one that took its place.

    Of files of one name, the newest counts; if they do not say when they were printed, the last
    imported. Files printed together may each hold some of a queue; older ones show one that
    is gone.
    """
    by_age = sorted(parts, key=lambda part: part.server_time)
    of_name = {(part.schedd, part.file_name): part for part in by_age}
    of_schedd = {part.schedd: part for part in by_age}
    replaced = {}
    for part in parts:
        newest = part if part.schedd is None else of_schedd[part.schedd]
        if part.server_time and newest.server_time - part.server_time > ONE_MOMENT_SECONDS:
            replaced[part] = newest
        elif (namesake := of_name[part.schedd, part.file_name]) is not part:
            replaced[part] = namesake
    return replaced


def _newest_slots(parts: list[Part]) -> list[Record]:
    """Each name's slots from the newest file that has it; one file may use a name twice."""
    by_name: dict[str, list[Record]] = {}
    for part in sorted(parts, key=lambda part: max(slot.time for slot in part.records)):
        own = defaultdict(list)
        for slot in part.records:
            own[slot.name].append(slot)
        by_name |= own
    return [slot for slots in by_name.values() for slot in slots]


def _ads(found: list[Record], attributes: Sequence[str] = ()) -> Iterator[classad2.ClassAd]:
    wanted = {name.lower() for name in attributes}
    return (classad2.ClassAd(projected(record.text, wanted)) for record in found)
