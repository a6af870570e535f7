"""Finished jobs are never read again, and SQL could not tell all their holds' messages apart."""

from importlib import import_module
from typing import Any

from django.db import connections, migrations

from jobs.ads import holds

[FILL_ROLLUP] = import_module("workflows.migrations.0002_fill_rollup").Migration.operations
EVIDENCE = (
    *("hold_code", "hold_subcode", "hold_reason"),
    *("memory_mb", "memory_used_mb", "disk_kb", "disk_used_kb"),
)


def reread(apps: Any, schema_editor: Any) -> None:
    jobs = apps.get_model("jobs", "Job").objects
    held = jobs.filter(
        ended_at__isnull=False, hold_code__in=(*holds.BY_POLICY, holds.OUT_OF_RESOURCES)
    )
    changes = {
        pk: resource
        for pk, stored, *evidence in held.values_list("pk", "exceeded", *EVIDENCE).iterator()
        if (resource := holds.exceeded(*evidence)) != stored
    }
    for pk, resource in changes.items():
        jobs.filter(pk=pk).update(exceeded=resource)
    if changes:
        apps.get_model("workflows", "WorkflowRollup").objects.all().delete()
        with connections[jobs.db].cursor() as cursor:
            cursor.execute(FILL_ROLLUP.sql)


class Migration(migrations.Migration):
    dependencies = [("workflows", "0002_fill_rollup")]

    operations = [migrations.RunPython(reread, migrations.RunPython.noop)]
