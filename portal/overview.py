"""A pool at a glance, for the home page and the API."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from django.http import QueryDict

from capacity.report import Report
from jobs.models import PollState
from jobs.reports import job_counts
from pools import trends
from pools.models import Pool, Schedd
from web.charts import Chart, ChartPanel, Line

# Far more can wait than run, so on one scale the running lines would lie flat.
CHARTS = (
    Chart(
        "Cores in use",
        (
            Line("running_cores", "Running", "running", "area"),
            Line("cores", "Offered", "offered", "dashed"),
        ),
    ),
    Chart("Cores wanted", (Line("idle_cores", "Idle", "idle"), Line("held_cores", "Held", "held"))),
    Chart("Jobs running", (Line("running_jobs", "Running", "running", "area"),)),
    Chart("Jobs waiting", (Line("idle_jobs", "Idle", "idle"), Line("held_jobs", "Held", "held"))),
)


def charts(pool: Pool, given: QueryDict) -> ChartPanel:
    return ChartPanel(given, pool.now).add(partial(trends.points, pool, trends.POOL_SERIES), CHARTS)


def schedd_rows(schedds: Sequence[Schedd]) -> list[dict[str, Any]]:
    counts = job_counts.by_schedd({schedd.pool for schedd in schedds})
    states = PollState.objects.in_bulk([schedd.pk for schedd in schedds])
    rows = []
    for schedd in schedds:
        state = states.get(schedd.pk) or PollState()
        known = job_counts.Knowledge.of([state]).counts(counts.get(schedd.pk, {}))
        rows.append({"schedd": schedd, "poll_state": state, **known})
    return rows


def pool_row(pool: Pool) -> dict[str, Any]:
    return {
        "pool": pool,
        "capacity": Report(pool),
        "by_status": list(job_counts.queue_totals(pool).values()),
        "unmaterialized_jobs": job_counts.unmaterialized_jobs(pool),
        **job_counts.overall(pool),
    }
