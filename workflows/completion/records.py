"""What is stored about some workflows, read in a few queries however many they are."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db.models import Count, F, Max, Min, OuterRef, Q, QuerySet, Subquery, Sum

from jobs.ads.dags import Report
from jobs.models import HistoryGap, Job, PollState, Rollup, hour_of
from jobs.reports.job_counts import start_of_hour
from pools.condor import in_batches
from pools.models import Pool
from workflows.completion.estimate import rate_start
from workflows.models import WorkflowRollup

MOST_DAGS = 1_000  # of one workflow; the nodes of more are not added up

Name = str | None


class Queued(NamedTuple):
    schedd: int
    status: str
    jobs: int
    dag_jobs: int
    first_submitted_at: datetime | None
    last_submitted_at: datetime | None
    first_started_at: datetime | None


class Ended(NamedTuple):
    """Jobs that ended on one day."""

    schedd: int
    succeeded: bool | None
    jobs: int
    dag_jobs: int
    first_submitted_at: datetime | None
    last_hour: int


class Hour(NamedTuple):
    hour: int
    jobs: int  # that completed, and are not of a DAG
    nodes: int  # that succeeded
    last_submitted_at: datetime | None
    first_started_at: datetime | None


class Manager(NamedTuple):
    """The DAGMan job of a DAG that is not a node of another."""

    pk: int
    schedd: int
    owner: str | None
    log: str | None
    status: str
    ended_hour: int | None
    ended_at: datetime | None
    report: Report


@dataclass
class Records:
    queued: list[Queued] = field(default_factory=list)
    ended: list[Ended] = field(default_factory=list)
    hours: list[Hour] = field(default_factory=list)  # those that the rate is taken over
    managers: list[Manager] = field(default_factory=list)  # oldest first
    sub_dags: int = 0
    unmaterialized_jobs: int = 0

    @property
    def parts(self) -> list[Queued | Ended]:
        return [*self.queued, *self.ended]


def records_of(pool: Pool, names: Collection[Name]) -> dict[Name, Records]:
    records = {name: Records() for name in names}
    named = Q(workflow__in=[name for name in names if name is not None])
    named |= Q(workflow=None) if None in names else Q()
    schedds = pool.schedds.values("pk")  # with a join, SQLite would go by its index of schedds
    rollups = WorkflowRollup.objects.filter(named, schedd__in=schedds, has_copy=False)
    jobs, first_submitted = (Sum("jobs"), Sum("dag_jobs")), Min("least_submitted_at")
    times = Max("greatest_submitted_at"), Min("least_started_at")

    queued = rollups.filter(queued=True, ended_hour=None).values_list(
        "workflow", "schedd", "status"
    )
    for name, *row in queued.annotate(*jobs, first_submitted, *times):
        records[name].queued.append(Queued(*row))

    ended = rollups.filter(ended_hour__isnull=False).annotate(day=F("ended_hour") / 24)
    days = ended.values_list("day", "workflow", "schedd", "succeeded")
    for _, name, *row in days.annotate(*jobs, first_submitted, Max("ended_hour")):
        records[name].ended.append(Ended(*row))

    lately = rollups.filter(ended_hour__gte=hour_of(rate_start(pool.now)), status="completed")
    hours = lately.values_list("workflow", "ended_hour").annotate(
        plain=Sum(F("jobs") - F("dag_jobs")),
        nodes=Sum("node_attempts", filter=Q(succeeded=True), default=0),
        last_submitted=times[0],
        first_started=times[1],
    )
    for name, *row in hours:
        records[name].hours.append(Hour(*row))

    _add_dags(records, Job.objects.filter(named, dag__isnull=False, schedd__in=schedds))
    _add_factories(records, pool)
    return records


def _add_dags(records: dict[Name, Records], managers: QuerySet[Job]) -> None:
    readable = []
    for name, dags, sub_dags in managers.values_list("workflow").annotate(
        Count("pk"), Count("dag_cluster")
    ):
        records[name].sub_dags = sub_dags
        readable += [name] if dags - sub_dags <= MOST_DAGS else []
    top = managers.filter(workflow__in=readable, dag_cluster=None)
    columns = "pk", "schedd", "owner", "dag_log", "status", "ended_hour", "ended_at", "dag"
    for name, *row in top.order_by("submitted_at", "cluster").values_list("workflow", *columns):
        records[name].managers.append(Manager(*row))


def _add_factories(records: dict[Name, Records], pool: Pool) -> None:
    """A factory belongs to the workflow of the last job that it made."""
    states = PollState.objects.filter(schedd__pool=pool, unmaterialized_jobs__gt=0)
    for schedd, factories in states.values_list("schedd", "factories"):
        for clusters in in_batches([int(cluster) for cluster in factories]):
            made = Job.objects.filter(schedd=schedd, cluster__in=clusters)
            last = Job.objects.filter(schedd=schedd).among(
                list(made.values_list("cluster").annotate(Max("proc")))
            )
            for cluster, name in dict(
                last.order_by("pk").values_list("cluster", "workflow")
            ).items():
                if name in records:
                    records[name].unmaterialized_jobs += factories[str(cluster)]


def history_starts(pool: Pool) -> dict[int, datetime]:
    """For each schedd, the time from which every job that ended is stored."""
    stored = Rollup.objects.filter(schedd=OuterRef("schedd"), queued=False)
    gaps = HistoryGap.objects.filter(schedd=OuterRef("schedd"))
    states = PollState.objects.filter(schedd__pool=pool).annotate(
        first_hour=Subquery(stored.order_by("ended_hour").values("ended_hour")[:1]),
        last_gap_at=Subquery(gaps.order_by("-ends_at").values("ends_at")[:1]),
    )
    kept = timedelta(days=settings.PORTAL_KEEP_FINISHED_DAYS)
    starts: dict[int, datetime] = defaultdict(lambda: pool.now)
    for state in states:
        # A schedd does not say how far back its history goes, so its oldest record tells.
        start = min(state.first_polled_at, pool.now)
        if state.first_hour is not None:
            start = min(start, start_of_hour(state.first_hour + 1))
        limits = (
            state.history_starts_at,
            state.last_gap_at,
            None if pool.is_dump else pool.now - kept,
        )
        starts[state.schedd_id] = max(filter(None, (start, *limits)))
    return starts


def unseen_jobs(name: Name, records: Records) -> int | None:
    """If a workflow's stored jobs are all of one cluster, its size tells how many more it has.

    A cluster can hold the jobs of several workflows, and then tells nothing.
    """
    parts = records.parts
    submissions = {(part.schedd, part.first_submitted_at) for part in parts}
    if len(submissions) != 1:
        return None
    [(schedd, submitted_at)], stored = submissions, sum(part.jobs for part in parts)
    submitted = Job.objects.filter(submitted_at=submitted_at, schedd=schedd, workflow=name)
    first = submitted.order_by("cluster", "proc").values_list("cluster", "cluster_jobs").first()
    cluster, size = first or (None, None)
    if cluster is None or size is None or size < stored:
        return None
    is_whole = Job.objects.filter(schedd=schedd, cluster=cluster).count() == stored
    return size - stored if is_whole else None
