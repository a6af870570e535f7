"""Times the replay of a policy over a week of 100 queues and 100,000 workers."""

import argparse
import sys
from contextlib import ExitStack

from benchmarks.measure import Report, new_portal

MEASURE = "from benchmarks.replay import fill, measure; fill(); print(*measure())"
WEEK = 7 * 24 * 3_600
# The limits are near the usual counts, so that decisions change often. That is the slow case.
RULES = [
    {"counts": "missed", "level": "queue", "limit": 2, "window_minutes": 60},
    {"counts": "missed", "level": "ce", "limit": 1, "window_minutes": 60},
    {"counts": "failed", "level": "site", "limit": 2, "window_minutes": 60},
    {"counts": "submitted", "level": "workers", "limit": 35},
    {"counts": "running", "level": "workers", "limit": 205},
    {"counts": "both", "level": "cores", "limit": 1_080},
]


def fill(queues=100, workers=100_000):
    import random
    from datetime import timedelta

    from django.db import connection
    from django.utils import timezone

    from benchmarks.load_queues import make_queues
    from queues.models import Worker
    from queues.workers.tracking import entering

    chance, now = random.Random(1), timezone.now()
    rows = make_queues(queues, sites=50, families=10)

    def worker():
        number = chance.randrange(queues)
        [fate] = chance.choices(["finished", "failed", "missed"], [75, 10, 15])
        submitted = now - timedelta(seconds=chance.uniform(0, WEEK))
        started = submitted + timedelta(hours=chance.random())
        ended = started + timedelta(hours=0 if fate == "missed" else 8 * chance.random())
        state = fate if ended < now else "running" if started < now else "submitted"
        return Worker(
            queue=rows[number],
            ce=f"ce{number % 50 * 3 + chance.randrange(3)}",
            cores=chance.choice([1, 8]),
            created_at=submitted,
            submitted_at=submitted,
            started_at=None if state in ("missed", "submitted") else started,
            **entering(state, ended),
        )

    Worker.objects.bulk_create((worker() for _ in range(workers)), batch_size=2_000)
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")


def measure():
    import statistics
    import time

    from queues.models import Queue
    from throttling.replay.report import replay
    from throttling.serializers import ReplaySerializer

    content = {"logic": "OR", "rules": RULES, "queues": [q.name for q in Queue.objects.all()]}
    times = []
    for _ in range(5):
        started = time.perf_counter()
        answer = ReplaySerializer(replay(content)).data
        times.append(time.perf_counter() - started)
    return statistics.median(times), sum(row["replayed"]["times"] for row in answer["queues"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true", help="instead of SQLite")
    report = Report()
    with ExitStack() as stack:
        seconds, periods = new_portal(stack, parser.parse_args().postgresql).python(MEASURE).split()
    report.row("Replay for 100 queues", float(seconds), 2, "s", f"{int(periods):,} periods found")
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
