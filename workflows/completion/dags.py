"""A DAG's nodes, by DAGMan's own report and by the jobs that it has submitted."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from jobs.ads.dags import Report
from jobs.models import Job
from jobs.status import ENDED, ON_A_SLOT, WAITING
from pools.values import moment

# DAGMan reports once more as it exits, unless it is killed first.
FINAL_REPORT_SECONDS = 60
FAILURES_SEARCHED, NODES_NAMED, SUB_DAGS_SHOWN = 5_000, 50, 20
STATUS_WORDS = {1: "error", 2: "a node failed", 3: "aborted", 4: "removed", 5: "cycle", 6: "halted"}


class Nodes(NamedTuple):
    """The last five add up to the first."""

    total: int | None = None
    done: int | None = None
    running: int | None = None
    waiting: int | None = None
    failed: int | None = None
    never_to_run: int | None = None

    @property
    def left(self) -> int | None:
        if self.total is None or self.done is None:
            return None
        return self.total - self.done - (self.failed or 0) - (self.never_to_run or 0)


def nodes_of(report: Report, has_ended: bool, is_final: bool, running_now: int) -> Nodes:
    """The report can be five minutes old, so the nodes that run are counted from their jobs."""
    total, done, failed, futile = (report[name] for name in ("total", "done", "failed", "futile"))
    if total is None or done is None or done + (failed or 0) + (futile or 0) > total:
        return Nodes()
    if has_ended and is_final:
        return Nodes(total, done, 0, 0, failed, total - done - (failed or 0))
    known = Nodes(total, done, failed=failed, never_to_run=futile)
    if has_ended:
        return known._replace(running=0)
    left, scripts = known.left or 0, (report["prerun"] or 0) + (report["postrun"] or 0)
    running = min(running_now + scripts, left)
    return known._replace(running=running, waiting=left - running)


def is_final(report: Report, status: str, ended_at: datetime | None) -> bool:
    if status not in ENDED:
        return False
    if report["updated"] is None or ended_at is None:  # older versions do not date their reports
        return status == "completed"
    return report["updated"] >= ended_at.timestamp() - FINAL_REPORT_SECONDS


@dataclass
class Dag:
    manager: Job

    @property
    def report(self) -> Report:
        return dict(self.manager.dag or {})

    @property
    def has_ended(self) -> bool:
        return not self.manager.queued or self.manager.status in ENDED

    @property
    def is_final(self) -> bool:
        return is_final(self.report, self.manager.status, self.manager.ended_at)

    @property
    def reported_at(self) -> datetime | None:
        return moment(self.report["updated"])

    @property
    def trouble(self) -> str | None:
        return STATUS_WORDS.get(self.report["status"] or 0)

    @cached_property
    def nodes(self) -> Nodes:
        running = 0
        if self.queued_jobs["running"]:
            on_slots = self._jobs.filter(status__in=ON_A_SLOT)
            running = on_slots.aggregate(nodes=Count("dag_node", distinct=True))["nodes"]
        return nodes_of(self.report, self.has_ended, self.is_final, running)

    @property
    def unaccounted_nodes(self) -> int | None:
        return self.nodes.left if self.nodes.waiting is None else 0

    @cached_property
    def queued_jobs(self) -> dict[str, int]:
        """As the columns of `condor_q`, which counts jobs here, and not nodes."""
        counts: dict[str, int] = {}
        if not self.has_ended:
            queued = self._jobs.filter(status__in=ON_A_SLOT + WAITING)
            counts = dict(queued.values_list("status").annotate(jobs=Count("*")))
        running = sum(counts.get(status, 0) for status in ON_A_SLOT)
        return {"running": running} | {status: counts.get(status, 0) for status in WAITING}

    @cached_property
    def failed_nodes(self) -> list[Job]:
        """A failed job of each node that has not been tried again since, with its `attempts`."""
        # Removing a DAG removes its nodes.
        endings = ["completed"] if self.manager.status == "removed" else ENDED
        failed = Q(status__in=endings, succeeded=False)
        latest = self._jobs.filter(failed).order_by("-cluster").values("pk")[:FAILURES_SEARCHED]
        of_the_node = self._jobs.filter(dag_node=OuterRef("dag_node"))
        jobs = Job.objects.filter(~Exists(of_the_node.filter(cluster__gt=OuterRef("cluster"))))
        if self.nodes.failed == 0:  # so a failure before the report was forgiven, or is retried
            if self.has_ended or self.reported_at is None:
                return []
            jobs = jobs.filter(ended_at__gt=self.reported_at)
        # DAGMan removes the other jobs of a node when one fails, so a completed one is the cause.
        found = jobs.filter(pk__in=latest).order_by("dag_node", "status", "proc")
        causes: dict[str | None, int] = {}
        for node, pk in found.values_list("dag_node", "pk"):
            causes.setdefault(node, pk)
        named = Job.objects.filter(pk__in=list(causes.values())[:NODES_NAMED]).order_by("dag_node")
        tries = self._jobs.filter(dag_node__in=[job.dag_node for job in named])
        attempts = dict(tries.values_list("dag_node").annotate(Count("cluster", distinct=True)))
        for job in named:
            vars(job)["attempts"] = attempts.get(job.dag_node)
        return list(named)

    @property
    def unnamed_failed_nodes(self) -> int:
        return max((self.nodes.failed or 0) - len(self.failed_nodes), 0)

    @cached_property
    def sub_dags(self) -> list["Dag"]:
        shown = self._sub_dag_keys[:SUB_DAGS_SHOWN]
        managers = Job.objects.select_related("schedd").in_bulk(shown)
        return [Dag(managers[pk]) for pk in shown]

    @property
    def more_sub_dags(self) -> int:
        return max(len(self._sub_dag_keys) - SUB_DAGS_SHOWN, 0)

    @cached_property
    def _sub_dag_keys(self) -> list[int]:
        """Of the latest attempt at each, those that have not succeeded first."""
        job, latest = self.manager, {}
        # The rest is compared here, so that the database goes by its short index of DAGMan jobs.
        managers = Job.objects.filter(
            dag__isnull=False, workflow=job.workflow, dag_cluster=job.cluster
        )
        columns = "schedd", "submitted_at", "dag_node", "succeeded", "pk"
        for schedd, at, node, succeeded, pk in managers.order_by("cluster").values_list(*columns):
            if schedd == job.schedd_id and not (at and self._is_outside_its_life(at)):
                latest[node] = bool(succeeded), pk
        return [pk for _, pk in sorted(latest.values())]

    @cached_property
    def parent(self) -> Job | None:
        return manager_of(self.manager)

    @cached_property
    def earlier_run(self) -> Job | None:
        return self._other_runs.filter(cluster__lt=self.manager.cluster).order_by("cluster").last()

    @cached_property
    def later_run(self) -> Job | None:
        if not self.has_ended:
            return None
        return self._other_runs.filter(cluster__gt=self.manager.cluster).order_by("cluster").first()

    @property
    def _other_runs(self) -> QuerySet[Job]:
        job = self.manager
        if job.dag_log is None:
            return Job.objects.none()
        return Job.objects.filter(dag_log=job.dag_log, schedd=job.schedd_id, owner=job.owner)

    @property
    def _jobs(self) -> QuerySet[Job, Any]:
        """A cluster's number comes round again after a reset of the spool, hence the dates."""
        job = self.manager
        jobs = Job.objects.filter(dag_cluster=job.cluster, schedd=job.schedd_id)
        if self._shares_its_number and job.submitted_at:
            jobs = jobs.filter(submitted_at__gte=job.submitted_at)
            jobs = jobs.filter(submitted_at__lte=job.ended_at) if job.ended_at else jobs
        return jobs

    def _is_outside_its_life(self, at: datetime) -> bool:
        return not (self.manager.submitted_at or at) <= at <= (self.manager.ended_at or at)

    @cached_property
    def _shares_its_number(self) -> bool:
        job = self.manager
        same = Job.objects.filter(cluster=job.cluster, proc=0, schedd=job.schedd_id)
        return same.exclude(pk=job.pk).exists()


def manager_of(node: Job) -> Job | None:
    if node.dag_cluster is None:
        return None
    managers = Job.objects.filter(cluster=node.dag_cluster, proc=0, schedd=node.schedd_id)
    if node.submitted_at:
        managers = managers.exclude(submitted_at__gt=node.submitted_at)
    return managers.filter(dag__isnull=False).order_by("submitted_at").last()
