from datetime import timedelta

from django.utils import timezone

from jobs.models import Job
from pools.models import Pool
from portal import cycle


def test_the_sample_has_a_failing_dag_a_factory_and_a_wasteful_owner(now, api, page, monkeypatch):
    monkeypatch.setattr(timezone, "now", lambda: now - timedelta(hours=3))
    pool = Pool.objects.create(name="sample", kind=Pool.Kind.SAMPLE, sample_jobs=100)
    [campus] = [each for each in cycle.poll_collector(pool) if each.name.startswith("campus")]
    cycle.poll_schedd(campus)

    dag = Job.objects.get(queued=True, owner="user08", universe=7)
    words = page("/workflows/home/", name=dag.workflow)
    assert "6 running" in words
    assert "1 failed 1 never to run of 143" in words
    assert "align_001 Exit code 1 2" in words
    assert "it should end in" in words
    [progress] = api("workflow-progress", name=dag.workflow)["results"]
    assert "2027-03-10T12:10" < progress["ends_at"] < "2027-03-10T12:40"  # it does end at 12:25

    factory = Job.objects.filter(queued=True, owner="user06")[0].workflow
    assert api("workflow-progress", name=factory)["results"][0]["total"] == 288
    assert api("right-sizing")["results"][0]["name"] == "user06"
    assert "request_cpus = 1" in page("/owners/home/", name="user06")
