"""Gives the pool of `million` a year of charts, in which workflows come and go.

A real year has half a million readings of each figure. This one has two for each point that is
left after thinning, and stores and thins them with the portal's own code.
"""

import json
from urllib.parse import urlencode

from benchmarks.measure import home_urls, progress

DAYS, JOB_DAYS = 365, 30
WORKFLOWS_AT_ONCE, LIFETIME_DAYS = 200, 5  # besides the sample's own


def simulate():
    """Runs inside the portal, after a poll of the sample pool."""
    import random
    import time
    from datetime import timedelta

    from django.db import connection
    from django.db.models import Count

    from history import endings, queue_readings
    from history.subjects import KINDS
    from jobs.ingest import day_sums, rollups
    from jobs.models import DaySum, Rollup
    from jobs.reports import job_counts
    from pools import trends
    from pools.models import Pool
    from pools.trends import tiers

    pool, dice = Pool.objects.get(), random.Random(1)
    now, hours = pool.now, endings.unstored_hours(pool)
    polled = {
        kind: [row[kind] for row in sorted(job_counts.summary(pool, kind), key=_size) if row[kind]]
        for kind in KINDS
    }
    plain = {
        point.series: point.figures
        for point in pool.trend_points.filter(member="", step_seconds=0)
        if not point.series.startswith(tiers.ROSTER_PREFIX)
    }
    pool.trend_points.all().delete()

    def varied(names):
        return {name: dice.randrange(1, 5_000) for name in names if name != "stale_schedds"}

    def roster(series, at, kind, zeros):
        first = int((at - start) / timedelta(days=LIFETIME_DAYS) * WORKFLOWS_AT_ONCE)
        passing = [f"passing_workflow_{n:06}" for n in range(first, first + WORKFLOWS_AT_ONCE)]
        names = polled[kind] + (passing if kind == "workflow" else [])
        return trends.roster_readings(series, at, {name: varied(zeros) for name in names}, zeros)

    def times(series, day, least):
        step = max(tiers.step_at(series, now - day - timedelta(days=1)) // 2, least)
        pool.poll_interval_seconds = step
        return [at for s in range(0, 86_400, step) if (at := day + timedelta(seconds=s)) < now]

    start = tiers.start_of_step(now - timedelta(days=DAYS), tiers.DAY)
    for day in (start + timedelta(days=n) for n in range(DAYS + 1)):
        moments = times(trends.POOL_SERIES, day, 300)
        trends.store(
            pool, [trends.Reading(s, at, varied(plain[s])) for at in moments for s in plain]
        )
        for kind in KINDS:
            for series, zeros, least, until in (
                (queue_readings.series(kind), queue_readings.ZEROS, 300, now),
                (endings.series(kind), endings.ZEROS, 3600, job_counts.start_of_hour(hours.start)),
            ):
                moments = [at for at in times(series, day, least) if at < until]
                trends.store(pool, [r for at in moments for r in roster(series, at, kind, zeros)])
        trends.thin(now)

    # The rollups of the finished jobs that would be kept, without the jobs.
    with connection.cursor() as cursor:
        for model in rollups.all_rollups():
            table = model._meta.db_table
            columns = [f'"{field.column}"' for field in model._meta.fields if not field.primary_key]
            shifted = ", ".join(c + " - %s" * (c == '"ended_hour"') for c in columns)
            for shift in range(len(hours), 24 * JOB_DAYS - len(hours), len(hours)):
                cursor.execute(
                    f"INSERT INTO {table} ({', '.join(columns)}) SELECT {shifted} FROM {table}"
                    " WHERE NOT queued AND ended_hour >= %s AND ended_hour < %s",
                    [shift, hours.start, hours.stop],
                )
        cursor.execute("ANALYZE jobs_rollup")
        DaySum.objects.all().delete()
        for schedd in pool.schedds.all():
            day_sums.add_past_days(schedd)
        cursor.execute("VACUUM FULL pools_trendpoint")
        cursor.execute("VACUUM ANALYZE")
        cursor.execute("SELECT pg_total_relation_size('pools_trendpoint')")
        [size] = cursor.fetchone()

    started = time.perf_counter()
    queue_readings.record(pool, 0)
    recording = time.perf_counter() - started
    workflows = pool.trend_points.filter(series=queue_readings.series("workflow"))
    results = {
        "points": pool.trend_points.count(),
        "megabytes": size / 2**20,
        "workflows": workflows.aggregate(n=Count("member", distinct=True))["n"] - 1,
        "workflow_points": workflows.count(),
        "most_workflow_points": workflows.filter(member="").count() * (trends.MOST_MEMBERS + 1),
        "rollups": Rollup.objects.count(),
        "recording_ms": 1000 * recording,
        "largest": {kind: names[0] for kind, names in polled.items()},
        "queue": pool.queues.first().pk,
    }
    print(json.dumps(results))


def _size(summary):
    return -summary["finished_jobs"]


def add_a_year(portal, report):
    """Returns the URLs of the pages that show it."""
    progress(f"Simulating {DAYS} days")
    found = json.loads(portal.python("from benchmarks.year import simulate; simulate()"))
    report.row("Workflows that have a chart", found["workflows"])
    report.row("Points of their queues", found["workflow_points"], found["most_workflow_points"])
    report.row("Points of all charts", found["points"])
    report.row("Their size, with indexes", found["megabytes"], unit="MB")
    report.row("Rollups of the stored jobs", found["rollups"])
    report.row("Reading all homes' queues, at each poll", found["recording_ms"], unit="ms")
    return _urls(found)


def _urls(found):
    ranges = "span=24h", "span=7d&compare=week", "span=1y&compare=week"
    site = urlencode({"by": "site", "name": found["largest"]["site"], "span": "1y"})
    return [
        *(f"{page}?{query}" for page in ("/", f"/queues/{found['queue']}/") for query in ranges),
        *(
            f"{url}&{query}"
            for kind, name in found["largest"].items()
            for url in home_urls(kind, name)
            for query in (ranges[:1] if "right-sizing" in url else ranges)
        ),
        *(f"/efficiency/?span={span}" for span in ("7d", "1y")),
        *(f"/api/v1/history/{name}/?{site}" for name in ("trend", "endings", "marks")),
    ]
