import time
from datetime import timedelta

from django.utils import timezone

from jobs.ingest import retention
from jobs.models import DaySum

DAY = 86_400


def finish(schedd, days_ago, owner="ann"):
    ended = int(time.time() - days_ago * DAY)
    schedd.finish(
        schedd.submit(Owner=f'"{owner}"'),
        CompletionDate=ended,
        JobCurrentStartDate=ended - 3600,
        RemoteWallClockTime=3600,
        RemoteUserCpu=900,
        RemoteSysCpu=0,
    )


def test_a_long_range_counts_each_job_once_through_late_records_and_expiry(fake, api, settings):
    def core_hours(span):
        rows = api("efficiency", by="owner", span=span)["results"]
        return {row["name"]: (row["core_hours"], row["cpu_efficiency"]) for row in rows}

    other = fake.add_schedd("b.example")
    for days_ago in (0, 1.1, 3, 6.9, 7.1, 20):
        finish(fake.a, days_ago)
    finish(other, 4, "bob")
    fake.poll()
    assert DaySum.objects.filter(by="owner").count() >= 5
    assert core_hours("7d") == {"ann": (4, 0.25), "bob": (1, 0.25)}

    finish(fake.a, 3)
    finish(other, 3, "bob")
    fake.poll()
    assert core_hours("30d") == {"ann": (7, 0.25), "bob": (2, 0.25)}

    settings.PORTAL_KEEP_FINISHED_DAYS = 7
    retention.expire(timezone.now())
    assert core_hours("30d") == {"ann": (5, 0.25), "bob": (2, 0.25)}
    retention.expire(timezone.now() + timedelta(days=30))
    assert not DaySum.objects.exists()
