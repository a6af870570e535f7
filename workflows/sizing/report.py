"""Reads the latest jobs of a workflow or an owner for advice, and the rollups for a ranking."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from django.db.models import Q, Sum
from django.db.models.functions import NullIf

from jobs.models import Job
from jobs.reports.job_counts import ended_within
from pools.models import Pool
from workflows.models import WorkflowRollup
from workflows.sizing.kinds import Kind, kinds_of
from workflows.sizing.needs import SizedJob

LATEST_JOBS = 2_000
SUMS = (
    "sized_jobs",
    "exceeded_jobs",
    "memory_gb_hours",
    "unused_memory_gb_hours",
    "unused_disk_gb_hours",
    "unused_core_hours",
)
_COLUMNS = [field.name for field in fields(SizedJob)]


@dataclass(frozen=True)
class Sizing:
    by: str
    name: str | None
    jobs: int
    since: datetime | None
    is_partial: bool
    kinds: list[Kind]

    @property
    def left_out_jobs(self) -> int:
        return self.jobs - sum(kind.jobs for kind in self.kinds)

    @property
    def saved_memory_gb_hours(self) -> float | None:
        saved = [kind.memory.saved_hours for kind in self.kinds]
        known = [hours for hours in saved if hours is not None]
        return sum(known) if known else None


def sizing_of(pool: Pool, by: str, name: str | None) -> Sizing:
    """`by` is "workflow" or "owner"."""
    jobs = Job.objects.filter(
        schedd__in=pool.schedds.values("pk"), has_copy=False, sized_at__isnull=False, **{by: name}
    )
    rows = list(jobs.order_by("-sized_at").values_list(*_COLUMNS)[: LATEST_JOBS + 1])
    latest = [SizedJob(*row) for row in rows[:LATEST_JOBS]]
    since = latest[-1].sized_at if latest else None
    return Sizing(by, name, len(latest), since, len(rows) > LATEST_JOBS, kinds_of(latest))


def ranking(pool: Pool, by: str, days: int) -> list[dict[str, Any]]:
    """Of the jobs that ended in those days. Those that outgrew a request count while queued too."""
    recent = ended_within(pool, 24 * days) | Q(ended_hour=None, exceeded_jobs__gt=0)
    rollups = WorkflowRollup.objects.filter(
        recent, schedd__in=pool.schedds.values("pk"), has_copy=False
    )
    unused_share = Sum("unused_memory_gb_hours") / NullIf(Sum("memory_gb_hours"), 0.0)
    sums = rollups.values_list(by).annotate(*(Sum(name) for name in SUMS), share=unused_share)
    rows = [dict(zip(("name", *SUMS, "unused_memory_share"), row, strict=True)) for row in sums]
    return [row for row in rows if row["sized_jobs"] or row["exceeded_jobs"]]
