"""Polls and queries a busy schedd, beside L, the time of `condor_q -all -long` in the same run."""

import argparse
import os
import random
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.load_jobs import load_cluster, load_jobs
from benchmarks.measure import Report, new_portal, page_times, progress, spread, timed
from tests.harness.condor import AP1, CondorPool
from tests.harness.processes import command_line, descendants, wait_for

ROUNDS = 5
# The harness's pool negotiates every two seconds, which would take a core from both contestants.
AT_THE_USUAL_PACE = """
SCHEDD_INTERVAL = 300
SCHEDD_MIN_INTERVAL = 5
NEGOTIATOR_INTERVAL = 60
MAX_JOBS_PER_OWNER = 1000000
JOB_EPOCH_HISTORY = $(SPOOL)/epoch_history
"""
REMOVED, HELD, SUBMITTED, STARTED = 300, 400, 300, 8
# The first is not stored, and the second refers to other attributes, two deep.
GROUPED_BY = "CMSSW_Versions", "RequestMemory"


class Cost(NamedTuple):
    seconds: float
    schedd_cpu: float
    megabytes: float = 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--postgresql", action="store_true", help="instead of SQLite")
    parser.add_argument("--unlike", action="store_true", help="no two jobs share a text")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--no-pages", action="store_true")
    options = parser.parse_args()
    report = Report()
    with CondorPool(AT_THE_USUAL_PACE) as condor:
        progress(f"Submitting {options.jobs:,} jobs")
        load_jobs(condor, clusters=options.jobs // 1_000, unlike=options.unlike)
        rounds = []
        for number in range(options.rounds):
            progress(f"Round {number + 1} of {options.rounds}")
            with ExitStack() as stack:
                portal = new_portal(stack, options.postgresql)
                rounds.append(one_round(condor, portal, number, options.unlike))
                progress(str(rounds[-1]))
                if number == options.rounds - 1:
                    report_polls(report, rounds)
                    if not options.no_pages:
                        page_times(portal, report, [], "pool")
    return report.missed


def one_round(condor, portal, number, unlike):
    def condor_q():
        started = time.perf_counter()
        condor.run("condor_q", "-name", AP1, "-all", "-long", stdout=subprocess.DEVNULL)
        return time.perf_counter() - started, 0

    def cost(work):
        before = schedd_cpu(condor)
        seconds, megabytes = work()
        time.sleep(0.5)  # its query workers count once it has reaped them
        return Cost(seconds, schedd_cpu(condor) - before, megabytes)

    unit = cost(condor_q)
    first = cost(lambda: timed(portal, "poll", "--pool", "pool", "--collector", condor.collector))
    churn(condor, number, unlike)
    busy = cost(lambda: timed(portal, "poll"))
    grouping = cost(lambda: timed(portal, "query", "true", "--group-by", *GROUPED_BY))
    check_groups(condor, portal)
    return unit, first, busy, grouping


def check_groups(condor, portal):
    """The timed query must have counted every job."""
    counted = int(portal.python("print(sum(key[0] for key, _ in Result.objects.get().rows))"))
    queued = len(condor.queue())
    assert abs(counted - queued) <= STARTED, (counted, queued)  # running jobs may have left since


def churn(condor, number, unlike):
    """Long-idle jobs, from all over the queue, leave, are held and start. Others arrive."""
    idle = [f"{ad['ClusterId']}.{ad['ProcId']}" for ad in condor.queue(where="JobStatus == 1")]
    chosen = random.Random(number).sample(sorted(idle), REMOVED + HELD + STARTED)
    condor.run("condor_rm", "-name", AP1, "-constraint", "JobStatus == 2", check=False)
    condor.run("condor_rm", "-name", AP1, *chosen[:REMOVED])
    condor.run("condor_hold", "-name", AP1, *chosen[REMOVED:-STARTED])
    edits = "Requirements=true", "RequestCpus=1", "RequestMemory=10", "RequestDisk=10"
    edits += 'Arguments="3600"', 'TransferInput=""', 'TransferOutput=""'
    for job in chosen[-STARTED:]:
        condor.run("condor_qedit", "-name", AP1, job, *edits)
    load_cluster(condor, 1_000 + number, unlike, count=SUBMITTED)
    condor.run("condor_reschedule", "-name", AP1)
    try:
        wait_for(lambda: condor.queue(where="JobStatus == 2"), "jobs to start", 30)
    except TimeoutError:
        progress("No job has started in this round")
    time.sleep(3)  # for the schedd to finish with all that


def schedd_cpu(condor):
    """In seconds, with that of the children that it has reaped."""
    lines = {pid: command_line(pid) for pid in descendants(condor.master.pid)}
    schedd = next(
        p for p, line in lines.items() if "condor_schedd" in line and "SCHEDD2" not in line
    )
    fields = Path(f"/proc/{schedd}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def report_polls(report, rounds):
    def ratios(which, figure):
        return [getattr(costs[which], figure) / getattr(costs[0], figure) for costs in rounds]

    times = [unit.seconds for unit, *_ in rounds]
    report.row("L: condor_q -all -long", statistics.median(times), unit="s", note=spread(times))
    for what, found, target, unit in (
        ("First poll", ratios(1, "seconds"), 0.75, "L"),
        ("Busy poll", ratios(2, "seconds"), 0.18, "L"),
        ("Its cost to the schedd, as a share of L's", ratios(2, "schedd_cpu"), 0.14, ""),
        ("Grouping every job by two attributes", ratios(3, "seconds"), 0.25, "L"),
    ):
        each = " ".join(f"{ratio:.3f}" for ratio in found)
        report.row(what, statistics.median(found), target, unit, each)
    megabytes = max(cost.megabytes for costs in rounds for cost in costs[:3])
    report.row("Peak memory of a polling process", megabytes, 400, "MB")


if __name__ == "__main__":
    sys.exit(main())
