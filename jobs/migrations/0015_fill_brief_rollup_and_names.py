import time

from django.db import migrations

GROUP = (
    "schedd_id, queued, ended_hour, has_copy, status, succeeded,"
    ' owner, "group", workflow, constraints_met_id'
)
SUMS = ("jobs", "unsized_jobs", "cores", "cpu_seconds", "core_seconds")
NAMED = (
    *("owner", "group", "workflow", "site", "subsite"),
    *("input_location", "primary_dataset", "hold_pattern"),
)
TODAY = int(time.time()) // 86_400


class Migration(migrations.Migration):
    dependencies = [("jobs", "0014_brief_rollup_and_names")]

    operations = [
        migrations.RunSQL(
            f"INSERT INTO jobs_briefrollup ({GROUP}, {', '.join(SUMS)})"  # noqa: S608
            f" SELECT {GROUP}, {', '.join(f'SUM({name})' for name in SUMS)}"
            f" FROM jobs_rollup GROUP BY {GROUP}"
        ),
        *(
            migrations.RunSQL(
                'INSERT INTO jobs_seenname (schedd_id, "by", name, last_day)'  # noqa: S608
                f" SELECT DISTINCT schedd_id, '{by}', COALESCE(\"{by}\", ''), {TODAY}"
                " FROM jobs_rollup"
            )
            for by in NAMED
        ),
    ]
