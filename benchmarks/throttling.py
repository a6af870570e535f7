"""Times the throttle decisions of 1,000 queues with 100,000 workers, from the database up."""

import argparse
import sys
from contextlib import ExitStack

from benchmarks.measure import Report, new_portal

MEASURE = "from benchmarks.throttling import fill, measure; fill(); print(*measure())"


def fill(queues=1_000, workers=100_000):
    import random
    import time

    from django.db import connection

    from benchmarks.load_queues import make_queues
    from queues.models import Worker
    from throttling.models import Assignment, Policy

    chance, now = random.Random(1), int(time.time())
    rows = make_queues(queues, sites=200, families=50)
    policy = Policy.objects.create(name="all")
    for level, limit in (("queue", 20), ("site", 70), ("ce", 20)):
        policy.rules.create(counts="missed", level=level, limit=limit, window_minutes=30)
    for counts, level, limit in (
        ("submitted", "workers", 550),
        ("running", "workers", 1_200),
        ("both", "cores", 7_000),
    ):
        policy.rules.create(counts=counts, level=level, limit=limit)
    Assignment.objects.bulk_create(Assignment(queue=queue, policy=policy) for queue in rows)

    def worker():
        number = chance.randrange(queues)
        [state] = chance.choices(["running", "submitted", "missed", "idle"], [52, 25, 20, 3])
        missed = now - chance.randrange(3_600) if state == "missed" else None
        ce = f"ce{number % 200 * 3 + chance.randrange(3)}"
        return Worker(
            queue=rows[number], state=state, ce=ce, cores=chance.choice([1, 8]), missed_time=missed
        )

    Worker.objects.bulk_create((worker() for _ in range(workers)), batch_size=2_000)
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")


def measure():
    import statistics
    import time

    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    from throttling.board import Board

    times = []
    for _ in range(7):
        with CaptureQueriesContext(connection) as queries:
            started = time.perf_counter()
            throttled = sum(standing.decision.throttled for standing in Board().standings)
            times.append(time.perf_counter() - started)
    return statistics.median(times), len(queries), throttled


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true", help="instead of SQLite")
    report = Report()
    with ExitStack() as stack:
        seconds, queries, throttled = (
            new_portal(stack, parser.parse_args().postgresql).python(MEASURE).split()
        )
    report.row(
        "Decisions for 1,000 queues",
        float(seconds),
        0.5,
        "s",
        f"{queries} queries, {throttled} throttled",
    )
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
