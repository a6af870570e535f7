"""The brief rollup and the list of names, which stand in for the main rollup."""

import time
from datetime import timedelta
from importlib import import_module

import pytest
from django.db import connection
from django.utils import timezone

from jobs.ingest import retention
from jobs.models import BriefRollup, Job, SeenName

DAY = 86_400


@pytest.fixture
def polled(fake):
    for number in range(12):
        job = fake.a.submit(
            Owner=f'"user{number % 2}"',
            JobBatchName=f'"w{number % 3}"' if number else '"old"',
            JobStatus=2,
            RemoteHost='"slot1@a"',
            MATCH_GLIDEIN_Site=f'"site{number % 4}"',
        )
        if number < 9:
            ended = int(time.time()) - (5 - number % 6) * DAY
            times = {"CompletionDate": ended, "JobCurrentStartDate": ended - 3600}
            used = {"RemoteWallClockTime": 3600, "RemoteUserCpu": 900, "RemoteSysCpu": 0}
            fake.a.finish(job, ExitCode=number % 2, **times, **used)
    fake.poll()
    return fake


@pytest.mark.parametrize(
    ("query", "jobs"),
    [
        ({}, 12),
        ({"owner": "user1", "succeeded": "false"}, 4),
        ({"workflow": "w*", "status": "completed"}, 8),
        ({"site": "site?", "queued": "true"}, 3),
        ({"exit_code": 1, "ended_within_hours": 30}, 1),
        ({"group": "(none)", "ended_within_hours": 30}, 2),
    ],
)
def test_a_list_is_counted_from_whichever_rollup_fits(polled, api, query, jobs):
    assert api("jobs", page_size=1, **query)["count"] == jobs
    assert len(api("jobs", **query)["results"]) == jobs


def test_a_name_goes_only_after_its_jobs(polled, settings, monkeypatch):
    def workflows():
        seen = set(SeenName.objects.filter(by="workflow").values_list("name", flat=True))
        assert seen >= set(Job.objects.values_list("workflow", flat=True))
        return seen

    later = timezone.now() + timedelta(days=settings.PORTAL_KEEP_FINISHED_DAYS + 2)
    retention.expire(later)
    assert "old" in workflows()  # the queue was not read in all that time, and still has jobs

    monkeypatch.setattr(timezone, "now", lambda: later)
    polled.poll()
    retention.expire(later)
    assert workflows() == {"w0", "w1", "w2"}


def test_an_upgrade_fills_them_as_a_poll_would(polled):
    def stored(model):
        columns = (field.attname for field in model._meta.fields if not field.primary_key)
        return sorted(map(repr, model.objects.values_list(*set(columns) - {"last_day"})))

    before = stored(BriefRollup), stored(SeenName)
    BriefRollup.objects.all().delete()
    SeenName.objects.all().delete()
    filling = import_module("jobs.migrations.0015_fill_brief_rollup_and_names").Migration
    with connection.cursor() as cursor:
        for operation in filling.operations:
            cursor.execute(operation.sql)
    assert (stored(BriefRollup), stored(SeenName)) == before
