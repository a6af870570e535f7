from django.db import migrations

GROUP = "schedd_id, queued, ended_hour, has_copy, status, succeeded, owner, workflow"
FITTED = "sized_at IS NOT NULL AND exceeded IS NULL"


def hours_of(amount: str, per_unit: int, used: str) -> str:
    return (
        f"SUM(run_seconds / 3600.0 / {per_unit} * {amount})"
        f" FILTER (WHERE {FITTED} AND {used} IS NOT NULL)"
    )


def unused(requested: str, used: str, per_unit: int) -> str:
    spare = f"CASE WHEN {used} > {requested} THEN 0 ELSE {requested} - {used} END"
    return hours_of(spare, per_unit, used)


SUMS = {
    "jobs": "COUNT(*)",
    "dag_jobs": "COUNT(*) FILTER (WHERE dag_cluster IS NOT NULL OR dag IS NOT NULL)",
    "exceeded_jobs": "COUNT(exceeded)",
    "least_submitted_at": "MIN(submitted_at)",
    "greatest_submitted_at": "MAX(submitted_at)",
    "least_started_at": "MIN(started_at)",
    "node_attempts": "COUNT(dag_cluster) FILTER (WHERE proc = 0)",
    "sized_jobs": f"COUNT(*) FILTER (WHERE {FITTED})",
    "memory_gb_hours": hours_of("memory_mb", 1024, "memory_used_mb"),
    "unused_memory_gb_hours": unused("memory_mb", "memory_used_mb", 1024),
    "unused_disk_gb_hours": unused("disk_kb", "disk_used_kb", 1024**2),
    "unused_core_hours": unused("cores", "cores * cpu_efficiency", 1),
}


class Migration(migrations.Migration):
    dependencies = [("workflows", "0001_initial"), ("jobs", "0012_fill_dags_and_sizes")]

    operations = [
        migrations.RunSQL(
            f"INSERT INTO workflows_workflowrollup ({GROUP}, {', '.join(SUMS)})"  # noqa: S608
            f" SELECT {GROUP}, {', '.join(SUMS.values())} FROM jobs_job GROUP BY {GROUP}"
        )
    ]
