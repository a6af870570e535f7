"""The sample's campus schedd: two users' DAGs, and a job factory that asks for far too much.

Each user has a machine whose slots are always busy, and starts a new run as the last one ends.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import classad2

from pools.condor.ads.ids import COMPLETED, IDLE, RUNNING, JobId, JobKey, Listing, stamp
from pools.condor.sources.base import JobSource
from pools.condor.sources.sample.timetable import DAY, EPOCH, chance

CAMPUS_SCHEDD, SITE = "campus01.sample.example", "T3_XJ_Campus"
FIRST_CLUSTER, CLUSTERS_A_RUN, RUNS_NUMBERED = 100_000_000, 1_000, 100_000
TURNS, REPORT_SECONDS = 24, 300
RETRIED_AFTER = 12  # jobs

Attributes = dict[str, Any]


class User(NamedTuple):
    name: str
    program: str
    first_cluster: int  # of those of a run
    slots: int
    turn_seconds: int
    cores: int
    memory_mb: int
    memory_used_mb: int
    failures: tuple[int, ...] = ()  # the numbers of the jobs that fail, in each run

    @property
    def host(self) -> str:
        return f"{self.program.replace('_', '-')}.campus.example"


WASTEFUL = User("user06", "fit_spectra", 0, 12, 3600, 4, 131_072, 3_000)
DAG_USERS = (
    User("user07", "simulate", 100, 6, 1800, 1, 2048, 1_900, failures=(2,)),
    # The last of these is the retry of the first.
    User("user08", "align", 400, 6, 1800, 1, 4096, 1_400, failures=(1, 3, 1 + RETRIED_AFTER)),
)
USERS = WASTEFUL, *DAG_USERS
CAMPUS_SLOTS = sum(user.slots for user in USERS)
CAMPUS_CORES = sum(user.slots * user.cores for user in USERS)


class CampusJob(NamedTuple):
    id: JobId
    submitted: int
    started: int
    left: int
    attributes: Attributes
    once_started: Attributes

    @property
    def key(self) -> JobKey:
        return *self.id, f"{CAMPUS_SCHEDD}#{self.id[0]}.{self.id[1]}#{self.attributes['QDate']}"

    def state(self, now: int) -> tuple[int, int]:
        if now < self.started:
            return IDLE, self.submitted
        return (RUNNING, self.started) if now < self.left else (COMPLETED, self.left)


def campus_slots() -> Iterator[classad2.ClassAd]:
    for user in USERS:
        for slot in range(user.slots):
            yield classad2.ClassAd(
                {
                    "MyType": "Machine",
                    "Name": f"slot{slot + 1}@{user.host}",
                    "Machine": user.host,
                    "GLIDEIN_CMSSite": SITE,
                    "SlotType": "Static",
                    "State": "Claimed",
                    "Activity": "Busy",
                    "Cpus": user.cores,
                    "Memory": user.memory_mb,
                    "Requirements": classad2.ExprTree(f'TARGET.Owner == "{user.name}"'),
                }
            )


class CampusSchedd(JobSource):
    def __init__(self, now: int) -> None:
        self._now = now

    def queue_length(self) -> int:
        return len(self.listing(None).stamps)

    def listing(self, expected_jobs: int | None) -> Listing:
        stamps, unmaterialized = {}, dict[int, int]()
        for job in self._jobs.values():
            if self._now < job.submitted and job.attributes["Owner"] == WASTEFUL.name:
                unmaterialized[job.id[0]] = unmaterialized.get(job.id[0], 0) + 1
            elif job.submitted <= self._now < job.left:
                stamps[job.id] = stamp(*job.state(self._now))
        return Listing(stamps, unmaterialized)

    def queued(self, jobs: Iterable[JobId], attributes: list[str]) -> Iterator[classad2.ClassAd]:
        return (self._ad(job) for job in self._find(jobs) if self._now < job.left)

    def history_listing(self, until: JobKey | None) -> dict[JobKey, int]:
        ended = [job for job in self._jobs.values() if job.left <= self._now]
        stamps = {}
        for job in sorted(ended, key=lambda job: (job.left, job.id), reverse=True):
            if job.key == until:
                break
            stamps[job.key] = stamp(*job.state(self._now))
        return stamps

    def finished(
        self, stamps: Mapping[JobKey, int], until: JobKey | None, attributes: list[str]
    ) -> Iterator[classad2.ClassAd]:
        jobs = self._find(key[:2] for key in stamps)
        return (self._ad(job) for job in jobs if job.left <= self._now)

    def runs(self, since: int, attributes: list[str]) -> list[classad2.ClassAd]:
        return []

    def limits(self) -> dict[str, int]:
        return {}

    @cached_property
    def _jobs(self) -> dict[JobId, CampusJob]:
        """Those of the runs of the last day."""
        jobs: list[CampusJob] = []
        for user in USERS:
            length = TURNS * user.turn_seconds
            present = (self._now - EPOCH) // length
            for run in range(present - DAY // length, present + 1):
                jobs += _factory(run) if user is WASTEFUL else _dag(user, run, self._now)
        return {job.id: job for job in jobs}

    def _find(self, jobs: Iterable[JobId]) -> Iterator[CampusJob]:
        return filter(None, map(self._jobs.get, jobs))

    def _ad(self, job: CampusJob) -> classad2.ClassAd:
        status, entered = job.state(self._now)
        ad = job.attributes | {"ClusterId": job.id[0], "ProcId": job.id[1]}
        ad |= {"GlobalJobId": job.key[2], "JobStatus": status, "EnteredCurrentStatus": entered}
        if status == IDLE:
            return classad2.ClassAd(ad)
        ran = min(self._now, job.left) - job.started
        ad |= job.once_started | {"JobStartDate": job.started, "JobCurrentStartDate": job.started}
        ad |= {"NumJobStarts": 1, "RemoteUserCpu": round(0.93 * ran, 0), "RemoteSysCpu": 0.0}
        if status == COMPLETED:
            ad |= {"CompletionDate": job.left, "RemoteWallClockTime": float(ran)}
            ad |= {"LastRemoteHost": ad.pop("RemoteHost")} if "RemoteHost" in ad else {}
        else:
            del ad["ExitCode"]
        return classad2.ClassAd(ad)


def _factory(run: int) -> list[CampusJob]:
    cluster, jobs = _first_cluster(WASTEFUL, run), TURNS * WASTEFUL.slots
    attributes = {
        "JobBatchName": f"{WASTEFUL.program}_{run}",
        "QDate": _start(WASTEFUL, run),
        "TotalSubmitProcs": jobs,
    }
    return [_job(WASTEFUL, run, proc, (cluster, proc), attributes) for proc in range(jobs)]


def _dag(user: User, run: int, now: int) -> list[CampusJob]:
    cluster, began = _first_cluster(user, run), _start(user, run)
    batch = {"JobBatchName": f"{user.program}.dag+{cluster}"}
    jobs = []
    for number in range(TURNS * user.slots):
        node = number - RETRIED_AFTER if number - RETRIED_AFTER in user.failures else number
        attributes = batch | {"DAGManJobId": cluster, "DAGNodeName": f"{user.program}_{node:03}"}
        jobs.append(_job(user, run, number, (cluster + 1 + number, 0), attributes))

    left = jobs[-1].left + 5
    reported = left if left <= now else max(now - now % REPORT_SECONDS, began)
    lost = [jobs[number] for number in user.failures if number - RETRIED_AFTER in user.failures]
    failed = sum(job.left <= reported for job in lost)
    manager = batch | {
        "Owner": user.name,
        "Cmd": "/usr/bin/condor_dagman",
        "JobUniverse": 7,
        "QDate": began,
        "UserLog": f"/home/{user.name}/run{run}/{user.program}.dag.dagman.log",
        # A DAG that loses a node has one more, which would have merged the others' results.
        "DAG_NodesTotal": len({job.attributes["DAGNodeName"] for job in jobs}) + len(lost),
        "DAG_NodesDone": sum(j.left <= reported and not j.once_started["ExitCode"] for j in jobs),
        "DAG_NodesFailed": failed,
        "DAG_NodesFutile": failed,
        "DAG_Status": 2 if failed else 0,
        "DAG_AdUpdateTime": reported,
    }
    return [CampusJob((cluster, 0), began, began, left, manager, {"ExitCode": failed}), *jobs]


def _job(user: User, run: int, number: int, job_id: JobId, own: Attributes) -> CampusJob:
    turn, slot = divmod(number, user.slots)
    began = _start(user, run)
    started = began + turn * user.turn_seconds + slot * user.turn_seconds // user.slots
    submitted = max(started - user.turn_seconds, began)
    attributes = {
        "Owner": user.name,
        "Cmd": f"/home/{user.name}/bin/{user.program}",
        "JobUniverse": 5,
        "QDate": submitted,
        "CMS_Type": "DONOTMONIT",  # not CMS's work, so its checklist leaves them out
        "DESIRED_Sites": SITE,
        "Requirements": classad2.ExprTree(f'TARGET.Machine == "{user.host}"'),
        "RequestCpus": user.cores,
        "RequestMemory": user.memory_mb,
        "RequestDisk": 1024 * user.memory_mb,
    }
    luck = (chance(*job_id, 1) + chance(*job_id, 2)) / 2
    once_started = {
        "RemoteHost": f"slot{slot + 1}@{user.host}",
        "MachineAttrGLIDEIN_CMSSite0": SITE,
        "ResidentSetSize_RAW": int(1024 * user.memory_used_mb * (0.5 + 0.5 * luck)),
        "DiskUsage_RAW": int(1_800_000 * (0.6 + 0.4 * chance(*job_id, 3))),
        "ExitCode": int(number in user.failures),
    }
    left = started + user.turn_seconds
    return CampusJob(job_id, submitted, started, left, attributes | own, once_started)


def _start(user: User, run: int) -> int:
    return EPOCH + run * TURNS * user.turn_seconds


def _first_cluster(user: User, run: int) -> int:
    return FIRST_CLUSTER + run % RUNS_NUMBERED * CLUSTERS_A_RUN + user.first_cluster
