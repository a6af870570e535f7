"""Finished jobs are never read again. Their DAGs' figures stay unknown."""

from typing import Any

from django.db import migrations
from django.db.models import Q
from django.db.models.functions import Coalesce


def fill(apps: Any, schema_editor: Any) -> None:
    jobs = apps.get_model("jobs", "Job").objects
    figures = "total", "done", "failed", "futile", "prerun", "postrun", "status", "updated"
    jobs.filter(universe=7, command__contains="condor_dagman").update(dag=dict.fromkeys(figures))

    by_policy = Q(hold_code__in=(3, 21, 26), hold_reason__icontains="exceed")
    for resource in "disk", "memory":
        jobs.filter(by_policy | Q(hold_code=34), hold_reason__icontains=resource).update(
            exceeded=resource
        )
    jobs.filter(
        Q(ended_at__isnull=False) | Q(exceeded__isnull=False),
        Q(run_seconds__isnull=False) | Q(status="completed"),
        worker_tag=None,
    ).exclude(universe__in=(7, 9, 12)).update(sized_at=Coalesce("ended_at", "status_since"))


class Migration(migrations.Migration):
    dependencies = [("jobs", "0011_dags_and_sizes")]

    operations = [migrations.RunPython(fill)]
