"""Remakes the rollups that pages read instead of counting jobs."""

from collections.abc import Collection
from operator import add, itemgetter
from typing import Any

from django.apps import apps
from django.db import transaction
from django.db.models import (
    Case,
    Count,
    Exists,
    F,
    FloatField,
    Min,
    OuterRef,
    Q,
    Sum,
    TextField,
    Value,
    When,
)
from django.db.models.functions import Cast, Coalesce, Concat

from jobs.ads.parsers import FIRST_REPORT_SECONDS
from jobs.ingest import day_sums, names
from jobs.models import BaseRollup, Job
from jobs.models.job import GROUP
from jobs.status import ENDED, GRID, ON_A_SLOT, ON_THE_SCHEDD, WAITING
from pools.bulk import Row, insert
from pools.condor import in_batches
from pools.models import Schedd

# Their use of CPU and memory has not reached the schedd yet.
YOUNG = Q(status__in=ON_A_SLOT, run_seconds__lt=FIRST_REPORT_SECONDS)
MEASURED = (
    Q(status__in=ON_A_SLOT + ENDED, run_seconds__isnull=False)
    & ~YOUNG
    & ~Q(universe__in=ON_THE_SCHEDD)
)
RESTARTED = Q(earlier_run_seconds__gt=0) & ~Q(universe__in=ON_THE_SCHEDD)
# How long after a routed job was last read its copy may still turn up on another schedd.
COPY_SECONDS = 3_600
MERGES: dict[str, Any] = {"least": min, "greatest": max}  # by the first word of a field's name


def roll_up_queue(schedd: Schedd) -> None:
    mark_copied(schedd)
    _remake(schedd, Q(queued=True), all_rollups())


def roll_up_hours(schedd: Schedd, hours: Collection[int | None]) -> None:
    if hours:
        models = [model for model in all_rollups() if not model.of_queue_only]
        _remake(schedd, Q(queued=False, ended_hour__in=hours), models)
        day_sums.follow_changes(schedd, hours)


def all_rollups() -> list[type[BaseRollup]]:
    return [model for model in apps.get_models() if issubclass(model, BaseRollup)]


def mark_copied(schedd: Schedd) -> bool:
    """Returns whether it found any more routed jobs whose copies are in the pool.

    An id is unique only in its schedd, so each of the two must name the other.
    """
    own_id = Concat("cluster", Value("."), "proc", output_field=TextField())
    copies = Job.objects.alias(own_id=own_id).filter(
        routed_from=OuterRef("own_id"), own_id=OuterRef("routed_to"), schedd__pool=schedd.pool_id
    )
    recent = Q(queued=True) | Q(read_time__gt=schedd.pool.now.timestamp() - COPY_SECONDS)
    routed = Job.objects.filter(recent, schedd=schedd, routed_to__gt="", has_copy=False)
    # A job that is held, or that has outlived its copy, needs attention in its own right.
    copied = Exists(copies.filter(queued=True)) | (Q(status__in=ENDED) & Exists(copies))
    routed = routed.exclude(status="held").annotate(own_id=own_id).filter(copied)
    found = dict(routed.values_list("pk", "ended_hour"))
    if found:
        with transaction.atomic():
            for ids in in_batches(found):
                Job.objects.filter(pk__in=ids).update(has_copy=True)
            roll_up_hours(schedd, set(found.values()))
    return bool(found)


def _remake(schedd: Schedd, which: Q, models: list[type[BaseRollup]]) -> None:
    which &= Q(schedd=schedd)
    counts = {
        "jobs": Count("*"),
        "unsized_jobs": Count("*") - Count("cores"),
        "cores": Sum(Case(When(universe__in=ON_THE_SCHEDD, then=0), default="cores")),
        "restarted_jobs": Count("pk", filter=RESTARTED),
        "lost_core_seconds": Sum(
            Cast("lost_core_seconds", FloatField()), filter=~Q(universe__in=ON_THE_SCHEDD)
        ),
    }
    usage = _usage()
    for model in models:
        counts |= model.sums_of_all
        usage |= model.sums_of_started
    jobs = Job.objects.filter(which)
    waiting = Q(status__in=WAITING)  # most of a queue, and it uses nothing now
    # Null where none of the jobs wants a slot.
    memory = Min(Coalesce("memory_mb", 0), filter=~Q(universe__in=(*ON_THE_SCHEDD, GRID)))
    groups = _grouped(jobs.filter(waiting), counts | {"least_memory_mb": memory})
    groups += _grouped(jobs.exclude(waiting), counts | usage)
    with transaction.atomic():
        for model in models:
            model._default_manager.filter(which).delete()
            insert(model, _merged(groups, model))
        names.note(schedd, groups)


def _merged(groups: list[Row], model: type[BaseRollup]) -> list[Row]:
    """One scan of the jobs serves every rollup, since each tells fewer groups apart."""
    columns = [field.attname for field in model._meta.fields if not field.primary_key]
    key_of = itemgetter(*(name for name in columns if name in GROUP))
    merges = {n: MERGES.get(n.partition("_")[0], add) for n in columns if n not in GROUP}
    rows: dict[object, Row] = {}
    for group in groups:
        if (row := rows.get(key := key_of(group))) is None:
            rows[key] = {name: group.get(name) for name in columns}
            continue
        for name, merge in merges.items():
            if (part := group.get(name)) is not None:
                row[name] = part if row[name] is None else merge(part, row[name])
    return list(rows.values())


def _grouped(jobs: Any, sums: dict[str, Any]) -> list[dict[str, Any]]:
    # These three can change after a job is read, and its hash does not.
    groups = jobs.values("group_hash", "status", "ended_hour", "has_copy").annotate(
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

    active_seconds = F("run_seconds") - Coalesce("suspended_seconds", 0)
    gpus = Coalesce("gpus_assigned", "gpus")
    return {
        "young_jobs": Count("pk", filter=YOUNG),
        "measured_jobs": Count("pk", filter=MEASURED),
        "cpu_seconds": total("cpu_seconds", "cpu_efficiency"),
        "core_seconds": total(Cast(active_seconds, FloatField()) * F("cores"), "cpu_efficiency"),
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
        "gpus_assigned": Sum(gpus),
        "gpus_measured": Sum(gpus, filter=Q(gpus_used__isnull=False)),
        "gpus_used": Sum("gpus_used", filter=Q(gpus_assigned__gt=0) | Q(gpus__gt=0)),
        "event_rate": total("event_rate", of=Q(progress_state="running")),
    }
