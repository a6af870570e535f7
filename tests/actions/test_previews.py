"""What a preview shows, who may confirm it, and when."""

from datetime import timedelta
from html import unescape
from urllib.parse import urlsplit

import pytest
from django.utils import timezone

from actions import previews, selection
from actions.models import Access, Action, Target
from jobs.models import Job
from pools.models import Pool, Schedd
from tests.actions.conftest import ACTIONS, ask, confirm, preview, targets

OVER_MEMORY = {
    "JobStatus": 5,
    "HoldReasonCode": 34,
    "HoldReason": '"Went over its memory limit of 2048 MB, really"',
    "RequestMemory": 2048,
    "MemoryUsage": 3100,
    "RemoteWallClockTime": 60,
    "DiskUsage": 900,
    "RequestDisk": "DiskUsage",
}


def link_to(page, words):
    before = page.text.partition(f">{words}</a>")[0]
    return unescape(before.rpartition('href="')[2].partition('"')[0])


def test_a_preview_counts_jobs_owners_and_lost_core_hours(fake, actor, ann):
    started = int(timezone.now().timestamp()) - 7200
    fake.a.submit(JobStatus=2, RequestCpus=8, JobCurrentStartDate=started, Owner='"alice"')
    fake.a.submit(JobStatus=2, Owner='"alice"', RequestCpus="undefined")
    fake.a.submit(Owner='"bob"')
    fake.a.submit(JobStatus=5)
    fake.add_schedd("b.example").submit()
    fake.poll()
    Schedd.objects.filter(name="b.example").update(error="It is down.")

    shown = preview(ann, "hold")

    assert (shown["state"], shown["jobs"], shown["running_jobs"]) == ("preview", 3, 2)
    assert shown["owners"] == [{"owner": "alice", "jobs": 2}, {"owner": "bob", "jobs": 1}]
    assert shown["lost_core_hours"] == pytest.approx(16, abs=0.2)
    assert shown["warnings"] == ["Running jobs whose lost core-hours are unknown: 1."]
    assert {each["cause"] for each in shown["left_out"]} == {
        "with the status held",
        "on b.example, which is stale",
    }
    assert list(targets(ann, shown)) == ["1.0", "2.0", "3.0"]
    assert preview(ann, "edit", priority=1)["lost_core_hours"] == 0
    assert actor.commands == []


def test_bad_requests_make_no_preview(fake, actor, ann, monkeypatch):
    fake.a.submit()
    fake.a.submit()
    fake.poll()
    for action, given, message in (
        ("hold", {"reason": " "}, "blank"),
        ("edit", {"memory_mb": "4 GB"}, "valid integer"),
        ("edit", {"memory_mb": "RequestMemory * 2"}, "valid integer"),
        ("edit", {"cores": 0}, "greater than"),
        ("edit", {}, "at least one new value"),
        ("release", {"memory_mb": 5}, "only with a change"),
        ("release", {}, "2 with the status idle"),
        ("remove", {"filters": {"onwer": "bob"}}, "no such parameter"),
        ("remove", {"filters": {"owner": ""}}, "owner: It is empty"),
        ("remove", {"filters": {"hold_code": ","}}, "hold_code: It is empty"),
        ("remove", {"filters": {"owner": []}}, "needs text"),
        ("remove", {"filters": {"status": "hled"}}, "valid choice"),
        ("remove", {"filters": {"sort": "owner"}}, "Give a filter"),
        ("remove", {"filters": {}}, "No job was chosen"),
        ("remove", {"jobs": []}, "No job was chosen"),
        ("remove", {"jobs": [1], "filters": {"queued": True}}, "only one"),
        ("remove", {"machine": "node"}, "Draining takes a machine"),
        ("drain", {"machine": "node"}, "no slot on node"),
    ):
        response = ask(ann, action, **given)
        assert (response.status_code, message in response.text) == (400, True), response.text
    monkeypatch.setattr(selection, "MAX_JOBS", 1)
    assert "1 jobs at most" in ask(ann, "hold").text
    assert not Action.objects.exists()


def test_a_held_group_is_given_more_memory_and_released_in_one_step(fake, actor, ann):
    fake.a.submit(**OVER_MEMORY)
    fake.a.submit(**OVER_MEMORY | {"MemoryUsage": 2500})
    fake.a.submit(JobStatus=5, HoldReasonCode=1, HoldReason='"By hand"')
    fake.poll()

    address = link_to(ann.get("/held/"), "Release, edit or remove…")
    page = ann.get(address)
    offered = page.context["form"].initial
    assert (offered["kind"], offered["memory_mb"]) == ("edit_and_release", 4096)
    assert "disk_mb" not in offered  # it uses all that it asks for, but was not held for that
    body = {"kind": "edit_and_release", "memory_mb": 4096, "reason": "<b>More</b>"}
    page = ann.post(address, body, follow=True)
    assert "Confirm: Set memory to 4\u00a0GB and release 2 jobs" in page.text
    assert "<b>More" not in page.text
    page = ann.post(page.request["PATH_INFO"], follow=True)

    assert page.context["record"].outcomes == {"done": 2}
    assert sorted(Job.objects.values_list("status", "memory_mb"), key=str) == [
        ("held", None),
        *[("idle", 4096)] * 2,
    ]
    # A suggestion that is out of sight does not go along with another action.
    assert ann.post(address, body | {"kind": "remove"}).status_code == 400  # none is held now
    ann.post("/actions/new/?filters=queued%3Dtrue", body | {"kind": "remove"})
    assert Action.objects.latest("pk").title == "Remove 3 jobs"


@pytest.mark.parametrize(
    ("shown", "other"),
    [
        ({"HoldReason": '"Full"'}, {"HoldReason": '"Full"', "HoldReasonCode": 3}),
        ({}, {"HoldReasonCode": 3}),
        ({"HoldReason": '"Full"', "HoldReasonCode": 0}, {"HoldReason": '"Full"'}),
        ({"HoldReason": '"*"'}, {"HoldReason": '"Full"'}),
        ({"HoldReason": '"Full, again"'}, {"HoldReason": '"Full"'}),
        ({"HoldReason": '"(none)"'}, {}),
    ],
)
def test_an_action_on_a_held_group_reaches_no_other_group(fake, actor, ann, shown, other):
    job_id = fake.a.submit(JobStatus=5, **shown)
    fake.poll()
    address = link_to(ann.get("/held/"), "Release, edit or remove…")
    fake.a.submit(JobStatus=5, **other)
    fake.poll()
    assert ann.get(address).context["chosen"].ids == [Job.objects.get(cluster=1).pk]
    fake.a.finish(job_id)
    fake.poll()
    assert ann.get(address).context["chosen"].ids == []


def test_the_count_of_a_held_group_with_no_code_opens_only_its_jobs(fake, viewer):
    job_id = fake.a.submit(JobStatus=5, HoldReason='"Full"')
    for _ in range(2):
        fake.a.submit(JobStatus=5, HoldReason='"Full"', HoldReasonCode=3)
    fake.poll()
    page = viewer.get(link_to(viewer.get("/held/"), "1"))
    assert [job.job_id for job in page.context["page"]] == [job_id]


def test_the_job_list_hands_over_its_ticked_rows_or_its_filters(fake, actor, ann, viewer):
    for owner in ("alice", "bob", "carol"):
        fake.a.submit(Owner=f'"{owner}"')
    fake.poll()
    page = ann.get("/jobs/?owner=alice&owner=bob&site=&sort=owner")
    assert page.text.count('form="act"') == 2
    assert "Act on 2 jobs" in ann.get(link_to(page, "Act on all…")).text
    first, second, _ = Job.objects.order_by("cluster")
    assert "Act on 2 jobs" in ann.get(f"/actions/new/?job={first.pk}&job={second.pk}").text
    assert "Tick some" in ann.get("/actions/new/?pool=test").text
    assert (
        "Act on 1 job<"
        in ann.get(link_to(ann.get(f"/jobs/{first.pk}/"), "Hold, edit or remove…")).text
    )
    for path in ("/jobs/", f"/jobs/{first.pk}/"):
        assert "/actions/" not in viewer.get(path).text


def test_a_drain_is_offered_on_a_bad_node_and_previews_its_jobs(fake, actor, ann):
    for pilot in ("p1", "p2"):
        fake.add_slot(f"slot1@{pilot}@node.example", Draining=str(pilot == "p2").lower())
        fake.a.submit(JobStatus=2, RemoteHost=f'"slot1_1@{pilot}@node.example"')
    fake.poll()
    fake.pool.problems.create(kind="bad-node", subject="node.example", started_at=timezone.now())

    assert "machine=node.example" in urlsplit(link_to(ann.get("/"), "Cancel draining…")).query
    drain = preview(ann, "drain", machine="Node.example")
    assert (drain["running_jobs"], list(targets(ann, drain))) == (1, ["p1@node.example"])
    cancel = preview(ann, "cancel_drain", machine="node.example")
    assert (cancel["running_jobs"], list(targets(ann, cancel))) == (0, ["p2@node.example"])


def test_a_large_removal_needs_its_count_and_a_preview_expires(fake, actor, ann):
    for _ in range(100):
        fake.a.submit()
    fake.poll()
    removal, late = preview(ann, "remove"), preview(ann, "hold")
    Action.objects.filter(pk=late["id"]).update(deadline=timezone.now() - timedelta(seconds=1))

    assert "expired" in confirm(ann, late).text
    assert confirm(ann, removal).status_code == confirm(ann, removal, count=99).status_code == 400
    assert "Type the number" in ann.post(f"/actions/{removal['id']}/", follow=True).text
    assert actor.commands == []
    assert confirm(ann, removal, count=100).json()["outcomes"] == {"done": 100}


def test_only_someone_with_the_permission_confirms_and_only_their_own(
    fake, actor, ann, operator, admin
):
    fake.a.submit()
    fake.poll()
    own = preview(ann, "hold")
    assert ask(operator, "hold").status_code == confirm(operator, own).status_code == 403
    assert confirm(admin, own).status_code == admin.get(f"{ACTIONS}{own['id']}/").status_code == 404
    assert ann.get("/admin/").status_code == 403  # the permission gives nothing to edit

    Access.objects.update(enabled=False)
    assert "Actions are off" in confirm(ann, own).text
    assert "Actions are off" in ask(ann, "hold").text
    Access.objects.update(enabled=True)
    ann.user.user_permissions.clear()
    assert confirm(ann, own).status_code == ann.post(f"/actions/{own['id']}/").status_code == 403
    assert actor.commands == []


def test_dumps_and_the_sample_say_that_they_cannot_be_acted_on(fake, actor, ann):
    fake.a.submit()
    fake.poll()
    Pool.objects.update(kind="sample")
    shown = preview(ann, "hold")
    page = ann.get(f"/actions/{shown['id']}/").text
    assert "cannot be acted on" in page
    assert "Confirm:" not in page
    assert "sample pool is generated" in confirm(ann, shown).text
    Pool.objects.update(kind="dump")
    assert "cannot be acted on" in ask(ann, "hold").text
    assert "cannot be acted on" in ann.get("/actions/new/?filters=queued%3Dtrue").text
    assert actor.commands == []


def test_the_record_outlasts_its_jobs_its_pool_and_its_user(fake, actor, ann, viewer):
    fake.a.submit()
    fake.poll()
    preview(ann, "hold")
    done = confirm(ann, preview(ann, "hold")).json()
    long_ago = timezone.now() - timedelta(days=40)
    Action.objects.update(deadline=long_ago)
    Action.objects.filter(pk=done["id"]).update(confirmed_at=long_ago)

    previews.expire(timezone.now())
    fake.pool.delete()
    ann.user.delete()

    assert not Target.objects.exists()
    [kept] = viewer.get(ACTIONS).json()["results"]
    assert (kept["by"], kept["pool"], kept["outcomes"]) == ("ann", "test", {"done": 1})
    assert Action.objects.count() == 1
    assert "The counts above stay" in viewer.get(f"/actions/{kept['id']}/").text
