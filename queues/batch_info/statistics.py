"""The reports that NorduGrid's ARC CE asks of a batch system, under its names, from the rollups."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import Count, Sum

from jobs.reports import job_counts
from pools import trends
from pools.models import Pool
from queues.membership import Membership
from queues.models import Queue
from queues.plan import slot_constraint

Report = dict[str, Any]
RUNNING = ("running", "transferring")
TIME_LIMITS = {
    "maxwalltime": "max_wall_minutes",
    "minwalltime": "min_wall_minutes",
    "defaultwallt": "default_wall_minutes",
    "maxcputime": "max_cpu_minutes",
    "mincputime": "min_cpu_minutes",
    "defaultcput": "default_cpu_minutes",
}


@dataclass(frozen=True)
class QueuedJobs:
    queue_id: int | None
    constraints_met: int | None
    schedd_id: int
    status: str
    owner: str | None
    nice: bool
    jobs: int
    cores: int | None


class Statistics:
    """One pool's, read once however many queues are asked about."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.membership = Membership(pool)
        self.jobs_known = job_counts.Knowledge.about(pool).queue
        schedds = list(pool.schedds.all())
        self.stale_schedds = {
            schedd.pk
            for schedd in schedds
            if schedd.stale and (schedd.polled_at or not self.jobs_known)
        }
        rows = list(
            job_counts.rollups(pool)
            .filter(queued=True)
            .values_list("constraints_met", "schedd", "status", "owner", "nice")
            .annotate(Sum("jobs"), Sum("cores"))
        )
        fresh = {row[1] for row in rows} - self.stale_schedds
        self._fresh_with_jobs = [schedd for schedd in schedds if schedd.pk in fresh]
        self.by_queue: dict[int | None, list[QueuedJobs]] = defaultdict(list)
        for row in rows:
            group = QueuedJobs(self.membership.first(row[0]), *row)
            self.by_queue[group.queue_id].append(group)

    def cluster(self) -> Report:
        pool = self.pool
        groups = [group for own in self.by_queue.values() for group in own]
        jobs = self._counts(groups, self.jobs_known)
        sizes = pool.machines.exclude(offered_cores=None).values_list("offered_cores")
        machines = sizes.annotate(count=Count("*")).order_by("offered_cores")
        cores = [g.cores for g in groups if g.status in ("idle", "held") and not g.nice]
        unknown = not self.jobs_known or (cores and set(cores) == {None})
        return {
            "lrms_type": "Condor",
            "lrms_version": pool.version_number or "UNKNOWN",
            "totalcpus": pool.cores,
            "usedcpus": pool.used_cores,
            "cpudistribution": None
            if pool.cores is None
            else " ".join(f"{c}cpu:{n}" for c, n in machines),
            "queuedjobs": jobs["queued"],
            "queuedcpus": None if unknown else sum(filter(None, cores)),
            "idlejobs": jobs["idle"],
            "heldjobs": jobs["held"],
            "runningjobs": jobs["running"],
            "has_total_cputime_limit": 0,
            "stale": pool.stale or bool(self.stale_schedds),
        }

    def queue(self, queue: Queue) -> Report:
        total, free, used = self._cores(queue)
        known = self.jobs_known and not self.why_uncounted(queue)
        own = self._counts(self.by_queue[queue.pk], known)
        unassigned = self._unassigned if known else None
        share = None
        if unassigned == 0 or (unassigned and self.pool.cores == 0):
            share = 0
        elif unassigned and total is not None and self.pool.cores:
            share = unassigned * total // self.pool.cores
        waiting = not known or (total is None and self.pool.cores is not None)
        return {
            "totalcpus": total,
            "freecpus": free,
            "running": used,
            "queued": None if share is None or own["queued"] is None else own["queued"] + share,
            "queued_own": own["queued"],
            "queued_estimate": share,
            "idlejobs": own["idle"],
            "heldjobs": own["held"],
            "runningjobs": own["running"],
            "maxrunning": total,
            "maxuserrun": total,
            "MaxSlotsPerJob": total,
            "maxqueuable": None if total is None else 2 * total,
            **{name: getattr(queue, field) for name, field in TIME_LIMITS.items()},
            "status": -1
            if self.pool.stale or self.stale_schedds or (waiting and self.jobs_known)
            else 1,
        }

    def users(self, queue: Queue, names: Sequence[str]) -> dict[str, Report]:
        report = self.queue(queue)
        users = {}
        for name in names:
            own = [group for group in self.by_queue[queue.pk] if group.owner == name]
            counts = self._counts(own, report["queued_own"] is not None)
            del counts["queued"]
            users[name] = {
                "freecpus": report["freecpus"],
                "queuelength": report["queued"],
                **counts,
            }
        return users

    def why_uncounted(self, queue: Queue) -> str:
        return self.membership.why_unknown(queue, self._fresh_with_jobs)

    def record_trends(self) -> None:
        names = "totalcpus", "running", "idlejobs", "heldjobs", "runningjobs"
        if not self.pool.stale and not self.pool.is_dump:
            points = {}
            for queue in self.membership.queues:
                report = self.queue(queue)
                points[queue.series] = {name: report[name] for name in names}
                points[queue.series]["stale_schedds"] = len(self.stale_schedds)
            trends.record_many(self.pool, self.pool.now, points)

    @cached_property
    def _unassigned(self) -> int | None:
        jobs = [g for g in self.by_queue[None] if not self.membership.is_pilot(g.constraints_met)]
        return self._counts(jobs, True)["queued"]

    def _cores(self, queue: Queue) -> tuple[int | None, int | None, int | None]:
        constraint, pool = slot_constraint(queue), self.pool
        if constraint is None or pool.cores is None:
            return pool.cores, pool.free_cores, pool.used_cores
        if constraint.key not in pool.known_constraints:
            return None, None, None  # the requirement is newer than the last poll, or too slow
        own = [row for row in pool.cores_by_constraints if constraint.name in row[0]]
        offered, free = sum(row[1] for row in own), sum(row[2] for row in own)
        return offered, free, offered - free

    @staticmethod
    def _counts(groups: list[QueuedJobs], known: bool) -> dict[str, int | None]:
        jobs = Counter[str]()
        for group in groups:
            jobs["running" if group.status in RUNNING else group.status] += (
                0 if group.nice else group.jobs
            )
        jobs["queued"] = jobs["idle"] + jobs["held"]
        return {
            name: jobs[name] if known else None for name in ("running", "idle", "held", "queued")
        }
