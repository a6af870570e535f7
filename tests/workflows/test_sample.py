from collections import Counter
from datetime import timedelta

from django.db.models import Min
from django.utils import timezone

from jobs.models import Job, hour_of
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


def test_the_samples_past_agrees_with_its_jobs(now, api, monkeypatch):
    monkeypatch.setattr(Pool, "now", property(lambda pool: now))
    pool = Pool.objects.create(name="sample", kind=Pool.Kind.SAMPLE, sample_jobs=100)
    cycle.run_cycle(pool)

    def hourly(figure, **subject):
        points = api("history/endings", span="72h", **subject)["results"]
        return [point["figures"][figure] for point in points]

    campus = Job.objects.filter(schedd__name__startswith="campus")
    for name, submitted_at in campus.values_list("workflow").annotate(Min("submitted_at")):
        assert not pool.trend_points.filter(member=name, at__lt=submitted_at).exists()
        ended = campus.filter(workflow=name, succeeded=True, ended_hour__lt=hour_of(now))
        assert sum(hourly("succeeded_jobs", by="workflow", name=name)) == ended.count()

    # The campus schedd's history is the longest, which must not read as idle hours of the others.
    others = Job.objects.exclude(pk__in=campus).filter(succeeded=True)
    [(owner, _)] = Counter(others.values_list("owner", flat=True)).most_common(1)
    assert all(hourly("core_hours", by="owner", name=owner)[:48])
