"""Remakes the tallies that pages read instead of counting jobs."""

from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.db.models import Case, Count, F, FloatField, Min, Q, Sum, When
from django.db.models.functions import Cast

from jobs.models import GROUP, Job, Tally
from jobs.rows import FIRST_REPORT_SECONDS
from jobs.status import ENDED, ON_A_SLOT, ON_THE_SCHEDD
from pools.bulk import insert
from pools.condor.batches import in_batches
from pools.models import Schedd

# Their use of CPU and memory has not reached the schedd yet.
YOUNG = Q(status__in=ON_A_SLOT, run_seconds__lt=FIRST_REPORT_SECONDS)
MEASURED = (
    Q(status__in=ON_A_SLOT + ENDED, run_seconds__isnull=False)
    & ~YOUNG
    & ~Q(universe__in=ON_THE_SCHEDD)
)


def tally_queue(schedd: Schedd) -> None:
    _tally(Q(schedd=schedd, queued=True))


def tally_hours(schedd: Schedd, hours: Collection[int | None]) -> None:
    _tally(Q(schedd=schedd, queued=False, ended_hour__in=hours))


def _tally(which: Q) -> None:
    counts = {
        "jobs": Count("*"),
        "unsized_jobs": Count("*") - Count("cores"),
        "cores": Sum(Case(When(universe__in=ON_THE_SCHEDD, then=0), default="cores")),
    }
    usage = _usage()
    jobs = Job.objects.filter(which)
    waiting = Q(status__in=("idle", "held"))  # most of a queue, and it uses nothing
    groups = _grouped(jobs.filter(waiting), counts) + _grouped(
        jobs.exclude(waiting), counts | usage
    )
    rows = [dict.fromkeys(usage) | group for group in groups]
    with transaction.atomic():
        Tally.objects.filter(which).delete()
        insert(Tally, rows)


def _grouped(jobs: Any, sums: dict[str, Any]) -> list[dict[str, Any]]:
    # When a job vanishes, these two are set and its hash is not.
    groups = jobs.values("group_hash", "status", "ended_hour").annotate(
        example=Min("pk"), **{f"sum_{name}": total for name, total in sums.items()}
    )
    totals = {row["example"]: {name: row[f"sum_{name}"] for name in sums} for row in groups}
    return [
        dict(zip(GROUP, group, strict=True)) | totals[pk]
        for ids in in_batches(totals)
        for pk, *group in Job.objects.filter(pk__in=ids).values_list("pk", *GROUP)
    ]


def _usage() -> dict[str, Any]:
    """The two sides of a ratio are summed over the same jobs: those for which both are known."""

    def total(column: Any, *known: str, of: Q = MEASURED) -> Sum:
        return Sum(
            Cast(column, FloatField()),
            filter=of & Q(**{f"{name}__isnull": False for name in known}),
        )

    def core_time(column: str) -> Any:
        return Cast(column, FloatField()) * F("cores")

    return {
        "young_jobs": Count("pk", filter=YOUNG),
        "measured_jobs": Count("pk", filter=MEASURED),
        "restarted_jobs": Count("pk", filter=MEASURED & Q(earlier_run_seconds__gt=0)),
        "cpu_seconds": total("cpu_seconds", "cpu_efficiency"),
        "core_seconds": total(core_time("run_seconds"), "cpu_efficiency"),
        "lost_core_seconds": total(core_time("earlier_run_seconds")),
        "memory_used_mb": total("memory_used_mb", "memory_mb"),
        "memory_mb": total("memory_mb", "memory_used_mb"),
        "queue_seconds": total("queue_seconds"),
        "timed_jobs": Count("queue_seconds", filter=MEASURED),
        "events": total("events"),
        "event_wall_seconds": total("run_seconds", "events"),
        "outside_loop_seconds": total("outside_loop_seconds"),
        "loop_wall_seconds": total(F("outside_loop_seconds") + F("loop_seconds")),
        "read_seconds": total("read_seconds", "loop_seconds"),
        "read_loop_seconds": total("loop_seconds", "read_seconds"),
        "read_bytes": total("read_bytes"),
        "event_rate": total("event_rate", of=Q(progress_state="running")),
    }
