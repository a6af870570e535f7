"""The tree of groups, a job's group, and starvation."""

import re
import time
from io import StringIO

import pytest
from django.core.management import call_command

from jobs.models import Job, PollState
from pools.models import Pool
from portal import cycle
from problems.models import Problem
from tests.harness.processes import wait_for
from tests.shares.conftest import Negotiator

LONG_AGO = int(time.time()) - 3600


def charge(fake, name, **more):
    return fake.a.submit(AccountingGroup=f'"{name}"', **more)


def starved():
    return list(Problem.objects.filter(kind="starved-group", ended_at=None))


def test_a_jobs_group_is_the_longest_that_the_negotiator_knows(fake, negotiator):
    for name in "geo", "geo.deep", "Astro":
        negotiator.group(name, quota=1)
    expected = {
        "geo.deep.ann.lee": ("geo.deep", "ann.lee"),
        "geo.nosuch.bob": ("geo", "nosuch.bob"),
        "geo.deep": ("geo", "deep"),
        "ASTRO.cy": ("Astro", "cy"),
        "geo.": ("geo", None),
        "geo": (None, "geo"),
        "geology.di": (None, "geology.di"),
    }
    for name in expected:
        charge(fake, name)
    fake.a.submit(AcctGroup='"geo"')
    fake.poll()
    rows = Job.objects.values_list("accounting_group", "group", "accounting_user")
    assert {row[0]: row[1:] for row in rows} == expected | {None: (None, None)}


def test_jobs_are_read_again_when_the_groups_change_and_only_then(fake, api, groups, monkeypatch):
    monkeypatch.setattr("jobs.ingest.changes._longest_unread", lambda *arguments: [])

    def after_a_poll():
        fake.poll()
        return Job.objects.get().group, PollState.objects.get().generation

    charge(fake, "geo.deep.ann.lee")
    assert after_a_poll() == ("geo.deep.ann", 1)
    negotiator = Negotiator(fake)
    assert after_a_poll() == ("geo.deep.ann", 1)
    negotiator.group("geo", quota=4)
    assert after_a_poll() == ("geo", 2)
    negotiator.group("geo", quota=5, used=3)
    assert after_a_poll() == ("geo", 2)

    fake.others.clear()  # the negotiator has stopped, and its ads have expired
    assert after_a_poll() == ("geo", 2)
    assert (groups()["geo"]["quota_cores"], groups()["geo"]["stale"]) == (5, True)
    Negotiator(fake)
    assert after_a_poll() == ("geo.deep.ann", 3)
    assert groups()["geo.deep.ann"]["quota_cores"] is None


def test_a_pool_with_no_groups_shows_only_its_users_priorities(fake, negotiator, api, viewer):
    assert "/groups/users/" not in viewer.get("/owners/").text
    negotiator.user("ann@a", used=1, Priority=700)
    fake.a.submit()
    fake.poll()
    assert api("groups")["count"] == 0
    assert [(u["name"], u["priority"]) for u in api("groups/users")["results"]] == [("ann@a", 700)]
    owners = viewer.get("/owners/").text
    assert ("/groups/users/" in owners, "/groups/?" in owners) == (True, False)
    assert "condor_portal_group_cores{" not in viewer.get("/metrics").text


@pytest.mark.condor
def test_a_real_negotiator_with_no_groups_gives_priorities(condor, watched, api):
    condor.wait_for_status(condor.submit(), 2)

    def running_users():
        cycle.poll_collector(watched)
        return [user for user in api("groups/users")["results"] if user["running_cores"] == 1]

    [user] = wait_for(running_users, "the negotiator's report", 30)
    printed = condor.run("condor_userprio", "-af", "Name", "Priority", "PriorityFactor")
    [(priority, factor)] = re.findall(rf"{user['name']} (\S+) (\S+)", printed)
    assert (user["priority_factor"], user["stale"]) == (float(factor), False)
    assert user["priority"] == pytest.approx(float(priority), rel=0.05)


def test_the_tree_tells_who_is_over_and_who_is_starved(fake, negotiator, groups, api, viewer):
    negotiator.group("bio", quota=4.5, used=9, surplus="byquota")
    negotiator.group("geo", quota=12, used=1)
    negotiator.group("geo.deep", quota=2, used=2, wants=1)
    negotiator.group("geo.shallow", quota=8, used=1, wants=2)
    negotiator.group("geo-x", quota=4, wants=8)
    negotiator.group("odd", quota='"many"', used=-1)
    negotiator.user("geo.deep.ann.lee@a", used=2, Priority=700, Ceiling=2)
    negotiator.user("geo.deep.bob@a", Priority=500)
    negotiator.user("geo.deep.left@a", used=7, idle=0, LastHeardFrom=LONG_AGO)
    fake.advertise("Submitter", "geo.deep.new@a", IdleJobs=1)
    for name in "geo.deep.bob", "geo.shallow.cy", "geo.shallow.cy", "geo-x.di":
        charge(fake, name)
    fake.poll()

    assert [(name, row["parent"], row["state"]) for name, row in groups().items()] == [
        ("<none>", None, "served"),
        ("bio", "<none>", "over"),
        ("geo", "<none>", "served"),
        ("geo.deep", "geo", "at-quota"),
        ("geo.shallow", "geo", "starved"),
        ("geo-x", "<none>", "at-quota"),  # its one job is larger than its quota
        ("odd", "<none>", None),
    ]
    fields = "running_cores", "subtree_running_cores", "idle_jobs", "subtree_idle_jobs"
    assert [groups()["geo"][name] for name in fields] == [1, 4, 0, 3]
    users = api("groups/users", group="geo.deep")["results"]
    assert [(user["name"], user["place"], user["ceiling_cores"]) for user in users] == [
        ("geo.deep.bob@a", 1, None),
        ("geo.deep.ann.lee@a", 2, 2),
        ("geo.deep.new@a", None, None),
    ]
    assert "Starved" in viewer.get("/groups/").text
    assert "reached" in viewer.get("/groups/users/").text
    metrics = viewer.get("/metrics").text
    assert 'group_quota_cores{group="bio",negotiator="cm",pool="test"} 4.5' in metrics
    assert "ann.lee" not in metrics


def test_starvation_is_a_problem_once_jobs_have_waited_while_another_is_over(fake, negotiator):
    negotiator.group("bio", quota=10, used=20, surplus="byquota")
    negotiator.group("geo", quota=10, used=2, wants=1)
    negotiator.group("art", quota=10, used=2, wants=20)
    for _ in range(5):
        charge(fake, "art.ann", EnteredCurrentStatus=int(time.time()))
    charge(fake, "geo.bob", EnteredCurrentStatus=LONG_AGO)  # geo has most of what it asks for
    fake.poll()
    assert not starved()

    charge(fake, "art.ann", EnteredCurrentStatus=LONG_AGO)
    negotiator.user("art.ann@a", used=2, Ceiling=2)
    fake.poll()
    assert not starved()

    negotiator.user("art.ann@a", used=2)
    fake.poll()
    [problem] = starved()
    assert (problem.subject, problem.cores) == ("art", 8)
    assert problem.evidence == (
        "It uses 2 of its 10 cores and asks for 22, while bio uses 20 with a quota of 10."
        " Idle jobs: 6."
    )

    def is_open_after_three_checks():
        fake.poll()
        cycle.compute_statistics(fake.pool)
        cycle.compute_statistics(fake.pool)
        return bool(starved())

    negotiator.group("art", quota=10, used=6, wants=20)
    assert is_open_after_three_checks()
    ads, fake.others = fake.others, {}
    assert is_open_after_three_checks()
    fake.others = ads
    negotiator.group("art", quota=10, used=2, wants=20)
    negotiator.group("bio", quota=10, used=10)
    assert not is_open_after_three_checks()


def test_a_group_filters_and_groups_jobs_wherever_an_owner_does(fake, negotiator, api, viewer):
    negotiator.group("geo", quota=1)
    negotiator.group("geo.unused", quota=1)
    held = {"JobStatus": 5, "HoldReasonCode": 3, "HoldReason": '"No"'}
    ours = charge(fake, "geo.ann.lee", **held)
    other = fake.a.submit(**held)
    fake.a.finish(charge(fake, "geo.bob"), RemoteWallClockTime=60, CompletionDate=LONG_AGO)
    fake.poll()

    assert api("jobs", group="geo", sort="group")["count"] == 2
    efficiency = api("efficiency", by="group")["results"]
    assert [(row["name"], row["jobs"]) for row in efficiency] == [("geo", 1)]
    [held] = api("held", group="geo")["results"]
    assert held["held_jobs"] == 1
    assert held["commands"] != api("held")["results"][0]["commands"]
    assert {row["group"] for row in api("coverage", by="group")["results"]} == {"geo", None}
    page = viewer.get("/coverage/general/AcctGroup/jobs/", {"group": "geo"})
    assert [job.job_id for job in page.context["page"]] == [ours]
    page = viewer.get("/coverage/general/AcctGroup/jobs/", {"group": "(none)"})
    assert [job.job_id for job in page.context["page"]] == [other]
    hits = api("search", q="GEO")
    assert "geo.unused" in str(hits)
    assert "/groups/home/?pool=test&name=geo" in str(hits)


def test_a_dump_of_accounting_ads_is_enough(db, tmp_path, groups):
    def ad(name, quota, used, requested):
        return (
            f'MyType = "Accounting"\nName = "{name}"\nIsAccountingGroup = true\n'
            f"EffectiveQuota = {quota}\nWeightedResourcesUsed = {used}\nRequested = {requested}\n"
            "LastHeardFrom = 1400000000\n\n"
        )

    user = 'MyType = "Accounting"\nName = "geo.ann@a"\n\n'
    submitter = 'MyType = "Submitter"\nName = "geo.ann@a"\nIdleJobs = 5\n'
    file = tmp_path / "accounts"
    file.write_text(ad("bio", 2, 8, 8) + ad("geo", 6, 0, 5) + user + submitter)
    call_command("import_ads", file, pool="dumped", stdout=StringIO())
    geo = groups()["geo"]
    assert (geo["quota_cores"], geo["idle_jobs"], geo["held_jobs"]) == (6, 5, None)
    assert (geo["state"], geo["stale"]) == ("starved", False)
    assert [problem.subject for problem in starved()] == ["geo"]
    assert not cycle.needs_polling(Pool.objects.get())
