"""Usage on real daemons, beside a sum made from what condor_history prints."""

import gzip
from collections import Counter
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.utils import timezone

from jobs.ingest import retention
from jobs.models import Job
from pools.models import Pool
from portal import cycle
from portal.runtime import first_run
from tests.harness.condor import AP1, NEVER_MATCHES, CondorPool
from tests.harness.processes import wait_for

pytestmark = [pytest.mark.condor, pytest.mark.slow]

SETTINGS = """
PROCD_MAX_SNAPSHOT_INTERVAL = 1
MACHINE_RESOURCE_GPUs = GPU-a GPU-b
JOB_EPOCH_HISTORY = $(SPOOL)/epoch_history
"""
BURN = "import time\nwhile time.process_time() < 2: sum(range(10**6))\ntime.sleep(600)\n"
FIGURES = "core_hours", "gpu_hours", "cpu_hours"
OUTCOMES = "succeeded_jobs", "failed_jobs", "removed_jobs"


def summed_from_history(condor):
    """Seconds and jobs, by batch name and figure."""
    columns = (
        *("JobBatchName", "RemoteWallClockTime * RequestCpus"),
        "RemoteWallClockTime * (RequestGPUs ?: 0)",
        "CumulativeRemoteUserCpu + CumulativeRemoteSysCpu",
        *("int(JobStatus == 4 && ExitCode =?= 0)", "int(JobStatus == 4 && ExitCode =!= 0)"),
        "int(JobStatus == 3)",
    )
    where = "-constraint", "JobUniverse != 7"
    sums = Counter()
    for line in condor.run("condor_history", "-name", AP1, *where, "-af", *columns).splitlines():
        name, *values = line.split()
        for figure, value in zip(FIGURES + OUTCOMES, values, strict=True):
            sums[name, figure] += round(float(value))
    return +sums


def test_usage_equals_a_sum_of_condor_history_also_after_expiry_and_import(api, tmp_path):
    def counted(pool):
        rows = api("usage", pool=pool, by="workflow")["rows"]
        scales = dict.fromkeys(FIGURES, 3600) | dict.fromkeys(OUTCOMES, 1)
        return +Counter(
            {(r["name"], f): round((r[f] or 0) * n) for r in rows for f, n in scales.items()}
        )

    def wait_for_run(cluster, number):
        where = f"ClusterId == {cluster} && NumJobStarts == {number} && JobStatus == 2"
        where += " && RemoteUserCpu > 0 && time() > JobCurrentStartDate + 2"
        wait_for(lambda: condor.queue(where=where), where)

    def submit(name, *lines):
        return condor.submit(f"batch_name = {name}", "request_memory = 100", *lines)

    with CondorPool(SETTINGS) as condor:
        pool = first_run.watch(condor.collector, "real")
        (script := condor.work / "burn.py").write_text(BURN)
        burning = "executable = /usr/bin/python3", f"arguments = {script}"
        evicted = submit("evicted", *burning, "request_cpus = 3")
        removed = submit("removed", "request_cpus = 2")
        submit("gpu", "arguments = 3", "request_gpus = 2")
        submit("failed", "executable = /bin/false")
        submit("waiting", NEVER_MATCHES)
        submit("manager", "universe = scheduler", "arguments = 2")
        wait_for_run(evicted, 1)
        cycle.run_cycle(pool)
        assert counted("real")["evicted", "core_hours"] >= 3 * 2
        for number in (2, 3):
            condor.run("condor_vacate_job", str(evicted))
            wait_for_run(evicted, number)
        condor.run("condor_hold", str(removed))
        cycle.run_cycle(pool)
        condor.clear()
        cycle.run_cycle(pool)
        expected = summed_from_history(condor)
        files = [tmp_path / "history.gz", tmp_path / "epochs"]
        files[0].write_bytes(gzip.compress((condor.directory / "spool/history").read_bytes()))
        files[1].write_bytes((condor.directory / "spool/epoch_history").read_bytes())

    assert expected["gpu", "gpu_hours"] >= 6
    assert expected["evicted", "cpu_hours"] > 0
    assert counted("real") == expected
    total = api("usage")["total"]
    assert (total["lost_core_hours"] > 0, total["estimated_core_hours"]) == (True, 0)

    retention.expire(timezone.now() + timedelta(days=31))
    assert not Job.objects.exists()
    assert counted("real") == expected
    call_command("import_ads", *files, pool="real", stdout=StringIO())
    assert api("usage")["total"] == total

    Pool.objects.create(name="new", collector=condor.collector)
    for file in files:
        call_command("import_ads", file, pool="new", stdout=StringIO())
        assert counted("new") == expected
