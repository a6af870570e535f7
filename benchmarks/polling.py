"""Polls a real schedd, and compares with L, the time of `condor_q -all -long` in the same run."""

import argparse
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack

from benchmarks.load_jobs import load_jobs
from benchmarks.measure import Report, new_portal, page_times, progress, spread, timed
from tests.harness.condor import AP1, CondorPool

ROUNDS = 5
# The harness's pool negotiates every two seconds, which would take a core from both contestants.
AT_THE_USUAL_PACE = "SCHEDD_INTERVAL = 300\nSCHEDD_MIN_INTERVAL = 5\nNEGOTIATOR_INTERVAL = 60\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--postgresql", action="store_true", help="instead of SQLite")
    parser.add_argument("--unlike", action="store_true", help="no two jobs share a text")
    options = parser.parse_args()
    report = Report()
    with CondorPool(AT_THE_USUAL_PACE) as condor:
        progress(f"Submitting {options.jobs:,} jobs")
        load_jobs(condor, clusters=options.jobs // 1_000, unlike=options.unlike)
        rounds = []
        for number in range(ROUNDS):
            progress(f"Round {number + 1} of {ROUNDS}")
            with ExitStack() as stack:
                portal = new_portal(stack, options.postgresql)
                rounds.append(one_round(condor, portal, number))
                if number == ROUNDS - 1:
                    report_polls(report, rounds)
                    page_times(portal, report, "pool")
    return report.missed


def one_round(condor, portal, number):
    started = time.perf_counter()
    condor.run("condor_q", "-name", AP1, "-all", "-long", stdout=subprocess.DEVNULL)
    condor_q = time.perf_counter() - started
    first, first_mb = timed(portal, "poll", "--pool", "pool", "--collector", condor.collector)
    for tool, status in (("condor_hold", 1), ("condor_release", 5)):  # 1 %, from every cluster
        held = "==" if status == 5 else "!="
        where = f"ProcId % 100 == {number} && ClusterId % 10 {held} 0"
        condor.run(tool, "-name", AP1, "-constraint", where)
    steady, steady_mb = timed(portal, "poll")
    return condor_q, first, steady, max(first_mb, steady_mb)


def report_polls(report, rounds):
    condor_q, first, steady, megabytes = zip(*rounds, strict=True)
    unit = statistics.median(condor_q)
    report.row("L: condor_q -all -long", unit, unit="s", note=spread(condor_q))
    report.row("First poll", statistics.median(first) / unit, 0.75, "L", spread(first))
    report.row(
        "Next poll, 1 % changed", statistics.median(steady) / unit, 0.15, "L", spread(steady)
    )
    report.row("Peak memory of a polling process", max(megabytes), 400, "MB")


if __name__ == "__main__":
    sys.exit(main())
