from typing import Any, ClassVar

from django.db import models
from django.db.models import Count, F, Max, Min, Q, Sum, Value
from django.db.models.functions import Cast, Greatest

from jobs.models import BaseRollup
from pools.values import LABEL_LENGTH

MB_PER_GB, KB_PER_GB = 1024, 1024**2
# A job that outgrew a request was not given too much.
_FITTED = Q(sized_at__isnull=False, exceeded=None)


def _hours_of(amount: Any, per_unit: int, *known: str) -> Sum:
    hours = Cast("run_seconds", models.FloatField()) / (3600 * per_unit)
    return Sum(hours * amount, filter=_FITTED & Q(**{f"{name}__isnull": False for name in known}))


def _unused(requested: str, used: Any, per_unit: int, known: str) -> Sum:
    spare = Cast(requested, models.FloatField()) - used
    return _hours_of(Greatest(spare, Value(0.0)), per_unit, requested, known)


class WorkflowRollup(BaseRollup):
    """Jobs by owner and workflow. It is short enough to be read over all the hours that it has."""

    sums_of_all: ClassVar = {
        "dag_jobs": Count("pk", filter=Q(dag_cluster__isnull=False) | Q(dag__isnull=False)),
        "exceeded_jobs": Count("exceeded"),
        "least_submitted_at": Min("submitted_at"),
        "greatest_submitted_at": Max("submitted_at"),
    }
    sums_of_started: ClassVar = {
        "least_started_at": Min("started_at"),
        "node_attempts": Count("dag_cluster", filter=Q(proc=0)),
        "sized_jobs": Count("sized_at", filter=_FITTED),
        "memory_gb_hours": _hours_of(F("memory_mb"), MB_PER_GB, "memory_used_mb"),
        "unused_memory_gb_hours": _unused(
            "memory_mb", F("memory_used_mb"), MB_PER_GB, "memory_used_mb"
        ),
        "unused_disk_gb_hours": _unused("disk_kb", F("disk_used_kb"), KB_PER_GB, "disk_used_kb"),
        "unused_core_hours": _unused(
            "cores", F("cores") * F("cpu_efficiency"), 1, "cpu_efficiency"
        ),
    }

    status = models.CharField(max_length=16)
    succeeded = models.BooleanField(null=True)
    owner = models.CharField(max_length=LABEL_LENGTH, null=True)
    workflow = models.CharField(max_length=LABEL_LENGTH, null=True)

    dag_jobs = models.IntegerField()  # nodes, and DAGMan itself
    exceeded_jobs = models.IntegerField()
    least_submitted_at = models.DateTimeField(null=True)
    greatest_submitted_at = models.DateTimeField(null=True)
    least_started_at = models.DateTimeField(null=True)
    node_attempts = models.IntegerField(null=True)  # a node's cluster can hold several jobs
    sized_jobs = models.IntegerField(null=True)
    memory_gb_hours = models.FloatField(null=True)
    unused_memory_gb_hours = models.FloatField(null=True)
    unused_disk_gb_hours = models.FloatField(null=True)
    unused_core_hours = models.FloatField(null=True)

    class Meta:
        default_permissions = ()
        indexes = (
            models.Index(fields=["schedd", "queued", "ended_hour"], name="workflow_rollup_by_hour"),
            models.Index(fields=["workflow"], name="workflow_rollup_by_name"),
        )

    def __str__(self) -> str:
        return f"{self.jobs} {self.status}"
