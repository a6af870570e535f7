"""Adds a long history file to a live pool: memory, growth of time, and the disk that it costs."""

import argparse
import gzip
import sys
from contextlib import ExitStack

from benchmarks.measure import Report, new_portal, progress, timed

MEMORY_TARGET_MB = 400
JOBS_A_DAY = 100_000
BEGINS = 1_735_689_600
# A real record has about 120 attributes, and most of those are the same in a whole cluster.
FILLER = "".join(f'Filler{n} = "value {n}"\n' for n in range(90))
RECORD = """\
AcctGroup = "group{group}"
ClusterId = {cluster}
CommittedTime = {seconds}
CompletionDate = {end}
CumulativeRemoteSysCpu = 7.0
CumulativeRemoteUserCpu = {all_cpu}.0
DiskUsage_RAW = {number}
EnteredCurrentStatus = {end}
ExitBySignal = false
ExitCode = {code}
{filler}GlobalJobId = "ap{schedd}.example#{cluster}.{proc}#{submitted}"
JobBatchName = "workflow{workflow}"
JobCurrentStartDate = {start}
JobStartDate = {first_start}
JobStatus = 4
JobUniverse = 5
LastRemoteHost = "slot1_{proc}@node{node}.example"
LastRemoteWallClockTime = {seconds}.0
MATCH_GLIDEIN_CMSSite = "site{site}"
MemoryUsage = ((ResidentSetSize + 1023) / 1024)
NumShadowStarts = {runs}
Owner = "user{owner}"
ProcId = {proc}
QDate = {submitted}
RemoteSysCpu = 7.0
RemoteUserCpu = {cpu}.0
RemoteWallClockTime = {all_seconds}.0
RequestCpus = {cores}
RequestMemory = 2000
ResidentSetSize = {resident}
ResidentSetSize_RAW = {resident}
*** Offset = 0 ClusterId = {cluster} ProcId = {proc} Owner = "user{owner}" CompletionDate = {end}
"""
ADD_POOL = "Pool.objects.create(name='pool', collector='127.0.0.1:1', polling=False)"
TABLE_BYTES = """
from django.db import connection
SIZE = {
    "sqlite": "SELECT sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) WHERE tbl_name = %s",
    "postgresql": "SELECT pg_total_relation_size(%s)",
}
with connection.cursor() as cursor:
    for table in ("usage_entry", "usage_total"):
        cursor.execute(SIZE[connection.vendor], [table])
        print(cursor.fetchone()[0])
"""


def record(number):
    """Fifty clusters finish side by side, and one job in ten was restarted."""
    cluster, proc = number // 5_000 * 50 + number % 50 + 1, number % 5_000 // 50
    workflow, end = cluster // 5, BEGINS + number * 86_400 // JOBS_A_DAY
    seconds, earlier = 600 + number * 7919 % 20_000, 3_000 * (number % 10 == 3)
    return RECORD.format(
        number=number,
        cluster=cluster,
        proc=proc,
        schedd=workflow % 4,
        workflow=workflow,
        owner=workflow % 200,
        group=workflow % 5,
        site=(workflow + proc % 10) % 100,
        node=number * 31 % 5_000,
        submitted=BEGINS - 86_400 + cluster,
        first_start=end - seconds - 2 * earlier,
        start=end - seconds,
        end=end,
        seconds=seconds,
        all_seconds=seconds + earlier,
        cpu=seconds * 3 // 4,
        all_cpu=(seconds + earlier) * 3 // 4,
        runs=2 if earlier else 1,
        cores=1 + workflow % 8,
        resident=900_000 + number % 700_000,
        code=int(number % 20 == 0),
        filler=FILLER,
    )


def write_history(path, numbers):
    with gzip.open(path, "wt", compresslevel=1) as file:
        file.writelines(map(record, numbers))
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--postgresql", action="store_true", help="instead of SQLite")
    options = parser.parse_args()
    many, few, report = options.records, options.records // 10, Report()
    with ExitStack() as stack:
        portal = new_portal(stack, options.postgresql)
        portal.python(ADD_POOL)
        progress(f"Writing {few + many:,} records")
        first = write_history(portal.directory / "first.gz", range(few))
        second = write_history(portal.directory / "second.gz", range(few, few + many))
        few_seconds, few_mb = timed(portal, "import_ads", first, "--pool", "pool")
        seconds, mb = timed(portal, "import_ads", second, "--pool", "pool")
        again, _ = timed(portal, "import_ads", first, "--pool", "pool")
        entries, totals = map(int, portal.python(TABLE_BYTES).split())

    report.row(f"Import {few:,} records", few_seconds, unit="s", note=f"{few_mb:.0f} MB")
    report.row(f"Import {many:,} more", seconds, unit="s")
    report.row("Its time for a record, over that of the first", seconds / few_seconds / 10, 1.25)
    report.row("Memory of the larger of its two processes", mb, MEMORY_TARGET_MB / 2, "MB")
    report.row(f"Import the first {few:,} again", again, unit="s")
    report.row("Disk for the entries of a million jobs", entries / (few + many), unit="MB")
    report.row("Disk for their totals", totals / (few + many), unit="MB")
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
