"""Polls a large sample pool into PostgreSQL, and times a steady cycle and the pages."""

import argparse
import sys
import time
from contextlib import ExitStack

from benchmarks.measure import Report, new_portal, page_times, progress, timed

SIZE = """
print(*(rows.count() for rows in (
    Job.objects.filter(queued=True), Job.objects.filter(queued=False), Slot.objects,
    Schedd.objects.filter(error=""),
)))
"""
ANALYZE = "from django.db import connection; connection.cursor().execute('VACUUM ANALYZE')"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    report = Report()
    with ExitStack() as stack:
        portal = new_portal(stack, postgresql=True)
        progress(f"The database is {portal.environment['DATABASE_URL']}")
        portal.run("sample", "--jobs", parser.parse_args().jobs)
        seconds, first_mb = timed(portal, "poll")
        queued, finished, slots, schedds = map(int, portal.python(SIZE).split())
        size = f"{queued:,} queued, {finished:,} finished, {slots:,} slots, {schedds} schedds"
        report.row("First poll, generator included", seconds, unit="s", note=size)
        portal.python(ANALYZE)
        # The pool has moved on meanwhile, so it takes some cycles to reach a minute's worth.
        cycles = []
        for _ in range(4):
            started = time.monotonic()
            cycles.append(timed(portal, "poll"))
            progress(f"A cycle took {cycles[-1][0]:.0f} s")
            time.sleep(max(started + 60 - time.monotonic(), 0))
        report.row("Steady cycle, generator included", cycles[-1][0], 60, "s")
        report.row(
            "Peak memory of a polling process", max(first_mb, *(mb for _, mb in cycles)), 400, "MB"
        )
        page_times(portal, report, "sample")
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
