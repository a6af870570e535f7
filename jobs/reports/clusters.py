"""Jobs by cluster, as `condor_q` shows them by default."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Count, Max, Min, Q, QuerySet
from rest_framework import serializers

from jobs.models import Job
from jobs.status import ON_A_SLOT, Status
from pools.condor import in_batches
from pools.models import Schedd

# A schedd that has lost its queue uses its cluster numbers again, so the time is part of the key.
KEY = ("submitted_at", "schedd_id", "cluster")
COUNTED = {
    "done_jobs": [Status.COMPLETED, Status.REMOVED, Status.VANISHED],
    "running_jobs": ON_A_SLOT,
    "idle_jobs": [Status.IDLE],
    "held_jobs": [Status.HELD],
}

Key = tuple[datetime | None, int, int]
Cluster = dict[str, Any]


class Clusters:
    """Those that have any of `jobs`, newest first. Only the ones asked for are counted."""

    def __init__(self, jobs: QuerySet[Job]) -> None:
        self.jobs = jobs.order_by().prefetch_related(None)
        self.keys = self.jobs.values_list(*KEY).order_by(*(f"-{name}" for name in KEY)).distinct()

    def __getitem__(self, part: slice) -> list[Cluster]:
        return self._counted(list(self.keys[part]))

    def __iter__(self) -> Iterator[Cluster]:
        for keys in in_batches(self.keys.iterator(), 500):
            yield from self._counted(keys)

    def _counted(self, keys: Sequence[Key]) -> list[Cluster]:
        if not keys:
            return []
        schedds = Schedd.objects.select_related("pool").in_bulk({key[1] for key in keys})
        own = Q(*(Q(*zip(KEY, key, strict=True)) for key in keys), _connector=Q.OR)
        wholes = Job.objects.filter(own).values(*KEY).annotate(**_figures())
        by_key = {tuple(row[name] for name in KEY): row for row in wholes}
        matching = self.jobs.filter(own).values_list(*KEY).annotate(jobs=Count("pk"))
        matches = {row[:3]: row[3] for row in matching}
        return [
            by_key[key] | {"schedd": schedds[key[1]], "matching_jobs": matches.get(key, 0)}
            for key in keys
            if key in by_key  # it may have expired meanwhile
        ]


def _figures() -> dict[str, Any]:
    return {
        "jobs": Count("pk"),
        "failed_jobs": Count("pk", filter=Q(status=Status.COMPLETED, succeeded=False)),
        **{name: Count("pk", filter=Q(status__in=which)) for name, which in COUNTED.items()},
        "first_proc": Min("proc"),
        "last_proc": Max("proc"),
        "first_owner": Min("owner"),
        "first_workflow": Min("workflow"),
        "last_workflow": Max("workflow"),
    }


class ClusterSerializer(serializers.Serializer[Any]):
    pool = serializers.CharField(source="schedd.pool.name")
    schedd = serializers.CharField(source="schedd.name")
    stale = serializers.BooleanField(source="schedd.stale", help_text="Its schedd is stale.")
    cluster = serializers.IntegerField()
    first_proc = serializers.IntegerField()
    last_proc = serializers.IntegerField()
    owner = serializers.CharField(source="first_owner", allow_null=True)
    workflow = serializers.CharField(
        source="first_workflow", allow_null=True, help_text="The first by name, if it has several."
    )
    submitted_at = serializers.DateTimeField(allow_null=True)
    jobs = serializers.IntegerField(help_text="All of its stored jobs, whatever the filters.")
    matching_jobs = serializers.IntegerField(help_text="Those that pass the filters.")
    done_jobs = serializers.IntegerField(help_text="Completed, removed or vanished.")
    failed_jobs = serializers.IntegerField(help_text="The done jobs that completed and failed.")
    running_jobs = serializers.IntegerField(help_text="Running, transferring or suspended.")
    idle_jobs = serializers.IntegerField()
    held_jobs = serializers.IntegerField()
