"""What a job's ad or an epoch record says about its usage. A job's owner can edit much of it."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from jobs.ads.parsers import hosts
from jobs.ingest.observer import Sighting
from jobs.status import ENDED, ON_A_SLOT, ON_THE_SCHEDD, WAITING, Status
from pools.bulk import Row, hash_id
from pools.condor import JobKey, Values, is_on_a_slot
from pools.values import host, seconds, whole
from usage.accounting.evidence import Evidence, JobRecord, Outcome, Quality, RunRecord, Trust

# Those of a job's columns that are read here.
COLUMNS = (
    *("cluster", "proc", "global_id", "universe", "status", "stamp", "succeeded", "worker_tag"),
    *("group", "owner", "workflow", "site", "node", "routed_to", "routed_from"),
    *("first_started_at", "started_at", "status_since", "ended_at", "ended_hour"),
    *("starts", "shadow_starts", "run_seconds", "earlier_run_seconds", "lost_core_seconds"),
    *("cores", "gpus", "gpus_assigned", "memory_mb", "memory_used_mb"),
    *("cpu_seconds", "total_cpu_seconds"),
)

DAY = 86_400
VACATE_SECONDS = 900  # a run can outlast its job's removal or hold by about this much
# Anything beyond these is taken as unknown, so that no ad can swamp a poll or overflow a total.
LONGEST_SECONDS = 2 * 366 * DAY
EARLIEST_TIME = 10**8
MOST_MEMORY_MB = 2**25
MOST_CPU_SECONDS = 2**40


class Report(NamedTuple):
    key: bytes
    evidence: Evidence
    route: int | None  # if a job router has copied it, or has made it
    is_copy: bool


def entry_key(pool_id: int, job: JobKey) -> bytes:
    """It begins with the cluster, so that the jobs of one batch are near each other on disk."""
    digest = hashlib.blake2b(repr((pool_id, *job)).encode(), digest_size=8).digest()
    return job[0].to_bytes(4) + digest


@lru_cache(maxsize=4096)
def name_id(pool_id: int, name: str | None) -> int:
    return hash_id(f"{pool_id} {name}") >> 8 if name else 0


def plausible(time: datetime | int | None, now: int) -> int:
    """As a Unix time, or 0 for unknown."""
    unix = int(time.timestamp()) if isinstance(time, datetime) else time or 0
    return unix if EARLIEST_TIME < unix < now + DAY else 0


@dataclass
class Reading:
    """Turns one batch of sightings into reports, and collects the names in them."""

    pool_id: int
    trust: Trust
    now: int
    # A live schedd's, with the time up to which its running jobs are known to have run.
    meter: int = 0
    seen_running_at: int = 0
    names: dict[int, str] = field(default_factory=dict)

    def jobs(self, sightings: Iterable[Sighting]) -> Iterator[Report]:
        for row, ad in filter(_counts, sightings):
            on_a_slot = row["status"] in ON_A_SLOT or (
                row["status"] == Status.VANISHED and is_on_a_slot(row["stamp"])
            )
            job = self._job(row, ad, on_a_slot)
            if on_a_slot:
                runs = [self._previous(row, ad), self._unfinished(row, job)]
            else:
                run = self._finished(row, job)
                runs = _before_waiting(run, self.now) if row["status"] in WAITING else [run]
            yield self._report(row, job, runs)

    def epochs(self, sightings: Iterable[Sighting]) -> Iterator[Report]:
        """An epoch record is the ad of a running job, as of the end of its run."""
        for row, ad in filter(_counts, sightings):
            job = self._job(row, ad, on_a_slot=True)._replace(read_at=0)
            end = self._time(seconds(ad.get("epochwritedate")))
            run = self._run(row, job, Quality.EPOCH, 0, end) if end else None
            yield self._report(row, job, [self._previous(row, ad), run])

    def _report(self, row: Row, job: JobRecord, runs: list[RunRecord | None]) -> Report:
        key = entry_key(self.pool_id, (row["cluster"], row["proc"], row["global_id"]))
        sound = tuple(run for run in runs if run and 0 <= run.end - run.start <= LONGEST_SECONDS)
        route = None
        if original := row["routed_from"]:
            route = hash_id(f"{self.pool_id} {original} {row['cluster']}.{row['proc']}")
        elif copy := row["routed_to"]:
            route = hash_id(f"{self.pool_id} {row['cluster']}.{row['proc']} {copy}")
        return Report(key, Evidence((job,), sound), route, bool(original))

    def _job(self, row: Row, ad: Values, on_a_slot: bool) -> JobRecord:
        has_ended = row["status"] in ENDED
        start, ended = self._time(row["started_at"]), self._time(row["ended_at"])
        over, cpu = row["earlier_run_seconds"] or 0, row["total_cpu_seconds"]
        runs = row["shadow_starts"] or row["starts"] or 0
        if on_a_slot:
            as_of, runs = start, max(runs - 1, 0)
            cpu = None if cpu is None else max(cpu - (row["cpu_seconds"] or 0), 0)
        else:
            as_of = max(self._time(row["status_since"]), ended, start and start + 1)
            over += (row["run_seconds"] or 0) if has_ended else 0
            cpu = row["cpu_seconds"] if cpu is None else cpu
        if row["status"] == Status.VANISHED:
            ended = min((row["ended_hour"] + 1) * 3600 - 1, self.now)
        outcome, gpus = _outcome(row), row["gpus_assigned"] or row["gpus"] or 0
        each_host = hosts(ad.get("minhosts"), row["universe"])
        return JobRecord(
            as_of=as_of,
            seconds=over if over <= LONGEST_SECONDS else 0,
            has_ended=has_ended,
            trust=self.trust,
            read_at=0 if has_ended else self.now,
            outcome=outcome,
            ended=(ended or as_of or self.now) if outcome else 0,
            runs=runs,
            lost_seconds=(row["lost_core_seconds"] or 0) // (row["cores"] or 1),
            is_pilot=bool(row["worker_tag"]),
            cpu_seconds=_cpu(cpu),
            first_start=self._time(row["first_started_at"]) or None,
            group=self._name(row["group"]),
            owner=self._name(row["owner"]),
            workflow=self._name(row["workflow"]),
            site=self._name(row["site"]),
            cores=row["cores"] or None,
            gpus=gpus,
            memory_mb=_memory(row["memory_mb"], each_host),
            memory_used_mb=_memory(row["memory_used_mb"], each_host),
        )

    def _unfinished(self, row: Row, job: JobRecord) -> RunRecord | None:
        start = job.as_of
        end = self.seen_running_at if self.meter else start + (row["run_seconds"] or 0)
        run = self._run(row, job, Quality.UNFINISHED, self.now, max(start, end))
        if run is None or row["status"] == Status.VANISHED:
            return run
        # Until a job's first report, its CPU time reads 0.
        return run._replace(meter=self.meter, cpu_seconds=run.cpu_seconds or None)

    def _finished(self, row: Row, job: JobRecord) -> RunRecord | None:
        if row["run_seconds"] is None:
            return None
        end = self._time(row["started_at"]) + row["run_seconds"]
        left_at = max(self._time(row["status_since"]), self._time(row["ended_at"]))
        if 0 < left_at < end - VACATE_SECONDS:  # an old ad has only the length of all its runs
            end = left_at
        return self._run(row, job, Quality.FINISHED, job.seconds, self._time(end))

    def _previous(self, row: Row, ad: Values) -> RunRecord | None:
        start = self._time(seconds(ad.get("joblaststartdate")))
        length = whole(ad.get("lastremotewallclocktime"))
        if length is None or not 0 < start < self._time(row["started_at"]):
            return None
        same_node = row["node"] and row["node"] == host(ad.get("lastremotehost"))
        site = self._name(row["site"]) if same_node else None
        return RunRecord(start, Quality.PREVIOUS, 0, self.trust, start + length, site=site)

    def _run(
        self, row: Row, job: JobRecord, quality: Quality, recency: int, end: int
    ) -> RunRecord | None:
        if not (start := self._time(row["started_at"])):
            return None
        held = job.site, job.cores, job.gpus, job.memory_mb
        return RunRecord(
            start, quality, recency, self.trust, end, 0, _cpu(row["cpu_seconds"]), *held
        )

    def _time(self, time: datetime | int | None) -> int:
        return plausible(time, self.now)

    def _name(self, name: str | None) -> int | None:
        if not name:
            return None
        self.names[number := name_id(self.pool_id, name)] = name
        return number


def _before_waiting(run: RunRecord | None, now: int) -> list[RunRecord | None]:
    """A waiting job's ad says what its next run will ask for, which is often more.

    So its memory ranks below any sight of the run itself, and the earliest such ad is the best.
    """
    if run is None:
        return []
    memory = RunRecord(run.start, Quality.UNFINISHED, -now, run.trust, run.end)
    return [
        run._replace(cores=None, gpus=None, memory_mb=None),
        memory._replace(memory_mb=run.memory_mb),
    ]


def _counts(sighting: Sighting) -> bool:
    return sighting.row["universe"] not in ON_THE_SCHEDD and sighting.row["status"] != "unknown"


def _outcome(row: Row) -> Outcome:
    if row["status"] == Status.REMOVED:
        return Outcome.REMOVED
    if row["status"] == Status.COMPLETED and row["succeeded"] is not None:
        return Outcome.SUCCEEDED if row["succeeded"] else Outcome.FAILED
    has_left = row["status"] in (Status.COMPLETED, Status.VANISHED)
    return Outcome.UNKNOWN if has_left else Outcome.NOT_YET


def _cpu(cpu_seconds: float | None) -> int | None:
    return None if cpu_seconds is None or cpu_seconds > MOST_CPU_SECONDS else round(cpu_seconds)


def _memory(each_mb: int | None, hosts: int) -> int | None:
    return each_mb * hosts if each_mb and each_mb * hosts <= MOST_MEMORY_MB else None
