"""Stored dumps as a source of ads. Nothing here contacts any address."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import classad2

from pools.condor.dump_import import Record, records
from pools.condor.plan import Index, JobKey
from pools.condor.sources import DumpedPool, Location


@dataclass
class DumpedSchedd:
    queue: dict[JobKey, Record] = field(default_factory=dict)
    history: dict[JobKey, Record] = field(default_factory=dict)
    clusters: list[Record] = field(default_factory=list)

    def add(self, record: Record) -> None:
        """Of two ads of one job, the finished one wins, then the newer, then the later import."""
        if record.key is None:
            self.clusters.append(record)
            return
        jobs = self.history if record.kind == "finished" else self.queue
        if record.time >= jobs.get(record.key, record).time:
            jobs[record.key] = record

    def queue_length(self) -> int:
        return len(self.queue_index())

    def queue_index(self) -> Index:
        return {key: job.stamp for key, job in self.queue.items() if key not in self.history}

    def queued(self, jobs: Index, projection: list[str]) -> Iterator[classad2.ClassAd]:
        return _ads([self.queue[k] for k in jobs if k in self.queue and k not in self.history])

    def factories(self) -> Iterator[classad2.ClassAd]:
        return _ads(self.clusters)

    def history_index(self, until: JobKey | None) -> Index:
        return {key: job.stamp for key, job in self.history.items()}

    def finished(
        self, keys: Sequence[JobKey], until: JobKey | None, projection: list[str]
    ) -> Iterator[classad2.ClassAd]:
        return _ads([self.history[key] for key in keys if key in self.history])

    def history_limit(self) -> None:
        return None


class DumpSource:
    """Files add up, but a file's queue and slots replace those of an earlier file of its name."""

    def __init__(self, origin: DumpedPool) -> None:
        self._schedds: dict[str, DumpedSchedd] = defaultdict(DumpedSchedd)
        queues: dict[tuple[str, str], list[Record]] = {}
        slot_files: dict[str, list[Record]] = {}
        for file_name, path in origin.files:
            own_queues: dict[tuple[str, str], list[Record]] = defaultdict(list)
            own_slots = []
            for record in records(path):
                if record.kind == "finished":
                    self._schedds[record.name].add(record)
                elif record.kind == "slot":
                    own_slots.append(record)
                elif record.kind != "other":
                    own_queues[file_name, record.name].append(record)
            queues |= own_queues
            if own_slots:
                slot_files[file_name] = own_slots
        for queue in queues.values():
            for record in queue:
                self._schedds[record.name].add(record)
        self._slots = _newest_slots(list(slot_files.values()))

    def schedds(self) -> list[Location]:
        return [Location(name) for name in self._schedds]

    def slots(self, projection: list[str]) -> Iterator[classad2.ClassAd]:
        return _ads(self._slots)

    def schedd(self, location: Location) -> DumpedSchedd:
        return self._schedds[location.name]


def _newest_slots(files: list[list[Record]]) -> list[Record]:
    """Each name's slots from the newest file that has it; one file may use a name twice."""
    by_name: dict[str, list[Record]] = {}
    for slots in sorted(files, key=lambda slots: max(slot.time for slot in slots)):
        own = defaultdict(list)
        for slot in slots:
            own[slot.name].append(slot)
        by_name |= own
    return [slot for slots in by_name.values() for slot in slots]


def _ads(found: list[Record]) -> Iterator[classad2.ClassAd]:
    return (classad2.ClassAd(record.text) for record in found)
