"""Finished jobs are never read again. Their DAGs' figures stay unknown."""

from typing import Any

from django.db import migrations
from django.db.models import Q
from django.db.models.functions import Coalesce

from jobs.ads import holds

EVIDENCE = (
    *("hold_code", "hold_subcode", "hold_reason"),
    *("memory_mb", "memory_used_mb", "disk_kb", "disk_used_kb"),
)


def fill(apps: Any, schema_editor: Any) -> None:
    jobs = apps.get_model("jobs", "Job").objects
    figures = "total", "done", "failed", "futile", "prerun", "postrun", "status", "updated"
    jobs.filter(universe=7, command__contains="condor_dagman").update(dag=dict.fromkeys(figures))

    held = jobs.filter(hold_code__in=(*holds.BY_POLICY, holds.OUT_OF_RESOURCES))
    exceeded = {
        pk: resource
        for pk, *evidence in held.values_list("pk", *EVIDENCE).iterator()
        if (resource := holds.exceeded(*evidence))
    }
    for pk, resource in exceeded.items():
        jobs.filter(pk=pk).update(exceeded=resource)
    jobs.filter(
        Q(ended_at__isnull=False) | Q(exceeded__isnull=False),
        Q(run_seconds__isnull=False) | Q(status="completed"),
        worker_tag=None,
    ).exclude(universe__in=(7, 9, 12)).update(sized_at=Coalesce("ended_at", "status_since"))


class Migration(migrations.Migration):
    dependencies = [("jobs", "0011_dags_and_sizes")]

    operations = [migrations.RunPython(fill)]
