"""Polls a large sample pool into PostgreSQL. Times a steady cycle, then the pages over a year."""

import argparse
import os
import sys
import time
from contextlib import ExitStack
from statistics import median

from benchmarks.measure import Report, new_portal, page_times, progress, spread, timed
from benchmarks.year import add_a_year

ROUNDS = 3
INSIDE = "from benchmarks.sample_cycle import generator_seconds, poll_at"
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
        now = first_poll(portal, report, parser.parse_args().jobs)
        steady_cycles(portal, report, now)
        page_times(portal, report, add_a_year(portal, report), "sample")
    return report.missed


def first_poll(portal, report, jobs):
    """Returns the time on the pool's clock."""
    portal.run("sample", "--jobs", jobs)
    portal.python("Pool.objects.update(time_limit_seconds=3600)")  # the generator is slow
    now = int(time.time())
    seconds, megabytes = poll_at(portal, now)
    queued, finished, slots, schedds = map(int, portal.python(SIZE).split())
    size = f"{queued:,} queued, {finished:,} finished, {slots:,} slots, {schedds} schedds"
    report.row("First poll, generator included", seconds, unit="s", note=size)
    report.row("Peak memory of a process in it", megabytes, 400, "MB")
    portal.python(ANALYZE)
    return now


def steady_cycles(portal, report, now):
    """In each minute of the sample pool, long-idle jobs start and others end."""
    cycles, peak_mb = [], 0
    for at in range(now + 60, now + 60 * (ROUNDS + 1), 60):
        seconds, megabytes = poll_at(portal, at)
        generator = float(portal.python(f"{INSIDE}; print(generator_seconds({at}))"))
        progress(f"A cycle took {seconds:.1f} s, and the generator {generator:.1f} s of CPU")
        # The least that can be taken off: as if the generator had kept every core busy.
        cycles.append(seconds - generator / len(os.sched_getaffinity(0)))
        peak_mb = max(peak_mb, megabytes)
    report.row("Steady cycle, without the generator", median(cycles), 60, "s", spread(cycles))
    report.row("Peak memory of a process in it", peak_mb, 400, "MB")


def poll_at(portal, now):
    return timed(portal, "shell", "--verbosity=0", "--command", f"{INSIDE}; poll_at({now})")


if __name__ == "__main__":
    sys.exit(main())
