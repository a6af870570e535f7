import html
import re
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from django.utils import timezone

from history import endings
from history.standing import fails_often
from jobs.models import HistoryGap, Job, hour_of
from jobs.reports import efficiency
from jobs.reports.job_counts import start_of_hour
from pools.models import Pool
from portal import cycle
from problems.models import Kind
from queues.models import Queue
from tests.harness.parts import with_parts
from throttling.models import Policy
from throttling.rules import policies

RAN = {"RemoteWallClockTime": 3600, "RemoteUserCpu": 1800, "RemoteSysCpu": 0}


def finish(fake, hours_ago, jobs=1, site="A", **attributes):
    ended = int(start_of_hour(hour_of(timezone.now()) - hours_ago).timestamp()) + 1
    for _ in range(jobs):
        job = fake.a.submit(JobBatchName='"w"', MATCH_GLIDEIN_Site=f'"{site}"', **RAN)
        fake.a.finish(job, CompletionDate=ended, **attributes)


def nonzero(points, name):
    return [point["figures"][name] for point in points if point["figures"].get(name)]


def add_problem(pool, kind, subject, **times):
    times = {"started_at": timezone.now() - timedelta(hours=2)} | times
    return pool.problems.create(kind=kind, subject=subject, evidence="Seen.", link="/", **times)


def test_a_site_whose_jobs_fail_says_so_first(fake, api, viewer):
    finish(fake, 1, jobs=5, ExitCode=1)
    finish(fake, 1, jobs=5)
    finish(fake, 1, jobs=4, site="B")
    finish(fake, 1, site="B", JobStatus=3)
    fake.poll()
    now = api("history/now", by="site", name="A")
    assert (now["failure_rate"], now["failure_rate_elsewhere"]) == (0.5, 0)
    assert (now["fails_often"], now["cpu_efficiency"], now["running_jobs"]) == (True, 0.5, 0)
    [link] = re.findall(r'href="([^"]*name=A)"', viewer.get("/sites/").text)
    page = viewer.get(html.unescape(link), follow=True).text
    assert page.index(">high<") < page.index('id="charts"') < page.index('id="breakdowns"')
    assert ">high<" not in viewer.get("/sites/home/?name=B").text


@pytest.mark.parametrize(
    ("failed", "rate", "elsewhere", "verdict"),
    [(4, 1, 0, False), (5, 0.25, 0.5, True), (50, 0.1, 0.05, True), (50, 0.1, 0.06, False)],
)
def test_failing_often_is_judged_beside_the_rest_of_the_pool(failed, rate, elsewhere, verdict):
    assert fails_often(failed, rate, elsewhere) is verdict


def test_any_name_has_a_home_page(fake, viewer):
    names = ["a/../b", "<b>x</b> & y?z=1#2", "é, *", "x" * 255]
    for name in names:
        fake.a.submit(JobBatchName=f'"{name}"', AcctGroup='"g"')
    fake.a.submit()
    fake.poll()
    for name in [*names, "(none)"]:
        page = viewer.get("/workflows/home/", {"name": name})
        assert page.context["now"]["idle_jobs"] == 1
        assert page.context["charts"].drawn["Jobs waiting"]["lines"][0]["values"] == [1]
        whole = with_parts(viewer, "/workflows/home/", {"name": name})
        assert ("Its jobs in detail" in whole, "<b>x" in whole) == (True, False)
    assert "no jobs and no charts" in viewer.get("/owners/home/?name=nobody").text
    assert viewer.get("/owners/home/?name=%00").status_code == 400
    assert viewer.get("/owners/home/?name=user01&to=soon").status_code == 400


def test_the_past_is_the_same_before_and_after_its_jobs_expire(fake, api, viewer, settings):
    finish(fake, 60, jobs=3)
    finish(fake, 60, ExitCode=1)
    finish(fake, 55, jobs=2)
    fake.poll()
    before = api("history/endings", by="workflow", name="w", span="72h")["results"]
    assert nonzero(before, "succeeded_jobs") == [3, 2]
    assert (before[0]["figures"]["failure_rate"], before[1]["figures"]["failed_jobs"]) == (0.25, 0)

    settings.PORTAL_KEEP_FINISHED_DAYS = 1
    for _ in range(2):
        cycle.expire()
        assert api("history/endings", by="workflow", name="w", span="72h")["results"] == before
    assert not Job.objects.exists()
    page = viewer.get("/search/?q=w", follow=True)
    assert page.request["PATH_INFO"] == "/workflows/home/"
    assert "no jobs and no charts" not in page.text


def test_late_records_count_and_gaps_in_history_show(fake, api):
    finish(fake, 30)
    fake.poll()
    endings.store_settled(fake.pool, timezone.now())
    finish(fake, 5, jobs=2)
    fake.poll()
    at = start_of_hour(hour_of(timezone.now()) - 3)
    HistoryGap.objects.create(schedd=fake.pool.schedds.get(), starts_at=at, ends_at=at, found_at=at)
    points = api("history/endings", by="site", name="A", span="72h")["results"]
    assert nonzero(points, "succeeded_jobs") == [1, 2]
    assert [bool(point["incomplete"]) for point in points[-5:]] == [0, 0, 1, 0, 0]


def test_the_week_before_is_drawn_at_the_same_times(fake, viewer):
    finish(fake, 7 * 24 + 3, jobs=4)
    finish(fake, 3)
    fake.poll()
    charts = viewer.get("/sites/home/?name=A&span=6h&compare=week").context["charts"]
    chart = charts.drawn["Jobs ended in an hour"]
    now = dict(zip(chart["times"], chart["lines"][0]["values"], strict=True))
    then = dict(zip(chart["earlier"]["times"], chart["earlier"]["values"][0], strict=True))
    assert [(jobs, then[time]) for time, jobs in now.items() if jobs] == [(1, 4)]


def test_a_large_pool_gets_the_same_details_by_a_quicker_way(fake, viewer, monkeypatch):
    step = {"ChirpCMSSW_a_Events": 5, "ChirpCMSSW_a_Elapsed": 50, "ChirpCMSSW_a_LastUpdate": 1}
    for hours_ago, site in ((1, "A"), (2, "A"), (2, "B"), (50, "A")):
        finish(fake, hours_ago, site=site, **step)
    fake.poll()

    url = "/sites/home/parts/breakdowns/?name=A&span=7d"

    def details(query):
        page = viewer.get(f"{url}{query}").context
        return page["group"]["jobs"], page["group"]["steps"][0]["jobs"], len(page["worst"])

    assert details("") == (3, 3, 3)
    monkeypatch.setattr(efficiency, "MANY_JOBS", 1)
    monkeypatch.setattr(efficiency, "QUICK_ROLLUPS", 1)
    assert (details(""), details("&detail=all")) == ((2, 2, 2), (3, 3, 3))
    assert "only its last 24 hours" in viewer.get(url).text


def test_charts_mark_what_bears_on_them(fake, api, viewer, operator):
    fake.a.submit(JobBatchName='"w"')
    fake.poll()
    pool, now = fake.pool, timezone.now()
    queue = Queue.objects.create(name="q", pool=pool, slot_requirement='GLIDEIN_Site == "A"')
    Queue.objects.create(name="other", pool=pool)
    queue.episodes.create(started_at=now - timedelta(days=2), reason="missed 3")
    add_problem(pool, Kind.STALLED_JOBS, "w")
    add_problem(pool, Kind.STRANDED_CORES, "w")  # of a site with that name
    long_ago = now - timedelta(days=90)
    add_problem(pool, Kind.NO_SLOTS, "w", started_at=long_ago, ended_at=long_ago)
    policy = Policy()
    for name, logic in (("q", "OR"), ("other", "OR"), ("other", "AND")):  # the second leaves q
        content = {"name": "p", "logic": logic, "rules": [], "queues": [name]}
        policy = policies.store(policy, content, operator.user, "changed")
    cycle.expire()

    def titles(**query):
        return [mark["title"] for mark in api("history/marks", **query)["results"]]

    assert titles(by="workflow", name="w") == titles(by="owner", name="user01")
    assert titles(by="workflow", name="w") == ["Stalled jobs: w"]
    assert len(titles(by="workflow", name="w", span="1y")) == 2
    of_queue = ["Rules edited: p", "Rules edited: p", "Throttled: q"]
    assert titles(by="queue", name="q") == titles(by="site", name="A") == of_queue
    assert len(titles()) == 6
    assert "Throttled: q" in viewer.get(queue.get_absolute_url()).text
    assert len(api("history/now", by="workflow", name="w")["problems"]) == 1


def test_no_problem_is_claimed_without_a_recent_check(fake, viewer):
    fake.poll()
    assert "not checked lately" not in viewer.get("/owners/home/?name=user01").text
    Pool.objects.update(checked_at=timezone.now() - timedelta(hours=1))
    assert "not checked lately" in viewer.get("/owners/home/?name=user01").text


def test_efficiency_takes_a_range_and_says_where_its_jobs_end(fake, api, viewer):
    finish(fake, 5 * 24, jobs=2)
    finish(fake, 0)
    fake.a.submit(JobBatchName='"w"', JobStatus=2, JobCurrentStartDate=1_000_000_000, **RAN)
    fake.poll()
    then = start_of_hour(hour_of(timezone.now()) - 5 * 24)
    day = {"from": then.date(), "to": then.date()}

    def jobs(**query):
        return api("efficiency/group", name="w", **query)["jobs"]

    assert [jobs(), jobs(span="7d"), jobs(**day), jobs(ended_within_hours=121)] == [2, 4, 2, 4]
    assert jobs(ended_within_hours=120) == 2
    assert api("efficiency", span="72h")["stored_from"] is None
    assert api("efficiency", span="1y")["stored_from"] == f"{then:%Y-%m-%dT%H:%M:%SZ}"
    assert "reaches back past" in viewer.get("/efficiency/?span=1y").text
    assert "reaches back past" not in viewer.get("/efficiency/?span=72h").text
    assert viewer.get("/api/v1/efficiency/?span=7d&ended_within_hours=3").status_code == 400

    home = viewer.get(f"/efficiency/group/?by=site&name=A&{urlencode(day)}").url
    [link] = re.findall(r'href="([^"]*exit_code=0[^"]*)"', with_parts(viewer, home))
    assert viewer.get(html.unescape(link)).context["page"].paginator.count == 2
    assert "None of its" not in viewer.get("/efficiency/group/?by=subsite&name=(none)").text
