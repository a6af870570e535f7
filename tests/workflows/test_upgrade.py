from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection

from jobs.models import Job
from tests.workflows.conftest import HOUR, NOW
from workflows.models import WorkflowRollup

HOLDS = [
    (34, "Job has gone over cgroup memory limit of 2048 megabytes."),
    (3, "The job attribute PeriodicHold expression 'MemoryUsage > RequestMemory' is TRUE"),
    (21, "Error from slot1@highmemory1.a.example: disk usage exceeded request_disk"),
    (26, "Wall time exceeded on slot1@disk2.a.example"),
]


def stored():
    rollups = WorkflowRollup.objects.order_by("workflow", "status").values()
    return (
        list(Job.objects.order_by("pk").values_list("exceeded", "sized_at")),
        [{name: rounded(value) for name, value in row.items() if name != "id"} for row in rollups],
    )


def rounded(value):
    return round(value, 6) if isinstance(value, float) else value


def test_an_upgrade_fills_in_what_polls_would_have(fake, schedd):
    ad = {"RequestMemory": 8192, "ResidentSetSize_RAW": 900 * 1024}
    ad |= {"RequestDisk": 10**7, "DiskUsage_RAW": 10**6}
    ad |= {"RequestCpus": 4, "RemoteUserCpu": HOUR, "RemoteSysCpu": 0}
    ad |= {"QDate": NOW - 4 * HOUR, "JobCurrentStartDate": NOW - 3 * HOUR}
    ad |= {"RemoteWallClockTime": 2 * HOUR}
    differences = [
        {},
        {"RequestMemory": 500},
        {"ResidentSetSize_RAW": None},
        {"JobUniverse": 7, "Cmd": '"/usr/bin/condor_dagman"'},
        {"DAGManJobId": 4},
        *({"LastHoldReasonCode": code, "LastHoldReason": f'"{text}"'} for code, text in HOLDS),
    ]
    for number, own in enumerate(differences):
        job = schedd.submit(JobBatchName=f'"w{number}"', **ad | own)
        schedd.finish(job, CompletionDate=NOW - HOUR)
    fake.poll()
    jobs, rollups = stored()
    assert [resource for resource, _ in jobs if resource].count("memory") == 2
    assert rollups[0]["unused_memory_gb_hours"] == pytest.approx(2 * (8192 - 900) / 1024)
    assert rollups[0]["unused_core_hours"] == 7

    Job.objects.update(exceeded=None, sized_at=None, dag=None)
    WorkflowRollup.objects.all().delete()
    import_module("jobs.migrations.0012_fill_dags_and_sizes").fill(apps, None)
    [fill_rollup] = import_module("workflows.migrations.0002_fill_rollup").Migration.operations
    with connection.cursor() as cursor:
        cursor.execute(fill_rollup.sql)
    assert stored() == (jobs, rollups)
