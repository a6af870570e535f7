"""What is done, and what is recorded, when things change or fail on the way."""

from datetime import timedelta

import classad2
import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from actions import confirmation, tasks
from actions.models import Access, Action
from actions.running import jobs
from jobs.ingest import changes
from pools.condor import CondorError, NoAnswerError
from pools.condor.sources import constraints
from pools.models import Pool, Schedd
from tests.actions.conftest import ACTIONS, carry_out, confirm, preview, stored, targets


@pytest.fixture
def queue(fake, actor):
    for _ in range(3):
        fake.a.submit(EnteredCurrentStatus=1000, RequestMemory=100)
    fake.poll()
    return fake.a.queue


def only_confirm(ann, action="hold"):
    """As when a broker holds the task."""
    pk = preview(ann, action)["id"]
    assert confirmation.confirm(Action.objects.get(pk=pk), ann.user, None)
    return pk


def shown(client, pk):
    return client.get(f"{ACTIONS}{pk}/").json()


def raising(error):
    def hook():
        raise error

    return hook


def test_the_schedd_itself_checks_that_a_job_is_as_previewed(queue, actor, ann):
    def just_before_the_command():
        queue["1.0"]["EnteredCurrentStatus"] = 1500  # it ran, and is idle again
        queue["2.0"] |= {"GlobalJobId": '"a.example#2.0#1500"', "EnteredCurrentStatus": 1500}

    actor.hook = just_before_the_command
    done = carry_out(ann, "remove")
    assert targets(ann, done) == {"1.0": "changed", "2.0": "gone", "3.0": "done"}
    assert [job["JobStatus"] for job in queue.values()] == [1, 1, 3]


def test_the_constraint_names_exactly_the_jobs_in_few_terms():
    everything = [(cluster, proc) for cluster in (1, 2, 11, 12) for proc in range(150)]
    chosen = [job for job in everything if sum(job) % 3]
    text = constraints.these_jobs_in_few_terms(chosen)
    test = classad2.ExprTree(text)
    ads = {job: classad2.ClassAd({"ClusterId": job[0], "ProcId": job[1]}) for job in everything}
    assert [job for job, ad in ads.items() if test.eval(ad) is True] == chosen
    assert test.eval(classad2.ClassAd({"ClusterId": 1})) is not True  # a job factory's own ad
    assert text.count("ProcId") < 10


def test_an_edit_spares_what_another_has_edited_and_shows_at_once(queue, ann, monkeypatch):
    monkeypatch.setattr(changes, "_longest_unread", lambda *arguments: [])  # as in a large pool
    edit = preview(ann, "edit", memory_mb=4096, disk_mb=2)
    queue["1.0"]["RequestMemory"] = 8000
    confirm(ann, edit)
    assert targets(ann, edit) == {"1.0": "changed", "2.0": "done", "3.0": "done"}
    assert stored("memory_mb") == {"1.0": 8000, "2.0": 4096, "3.0": 4096}
    assert stored("disk_kb")["2.0"] == 2048


def test_a_refused_edit_releases_nothing(fake, actor, ann):
    fake.a.submit(JobStatus=5)
    fake.poll()
    actor.immutable = {"RequestMemory"}
    assert carry_out(ann, "edit_and_release", memory_mb=5)["outcomes"] == {"refused": 1}
    assert actor.commands == ["RequestMemory"]


def test_a_second_confirmation_and_a_second_delivery_do_nothing(queue, actor, ann):
    hold = preview(ann, "hold")
    assert confirm(ann, hold).status_code == 202
    for job in queue.values():
        job |= {"JobStatus": 1, "EnteredCurrentStatus": 1000}
    assert confirm(ann, hold).status_code == 200
    tasks.carry_out(hold["id"])
    tasks.carry_out(preview(ann, "remove", jobs=list(stored("pk").values()))["id"])  # unconfirmed
    assert actor.commands == ["hold"]


def test_of_two_confirmations_that_both_saw_a_preview_one_wins(queue, ann):
    pk = preview(ann, "hold")["id"]
    copies = [Action.objects.get(pk=pk) for _ in range(2)]
    assert [confirmation.confirm(each, ann.user, None) for each in copies] == [True, False]


def test_a_delivery_during_the_run_does_nothing(queue, actor, ann):
    pk = only_confirm(ann)
    actor.hook = lambda: tasks.carry_out(pk)
    tasks.carry_out(pk)
    assert actor.commands == ["hold"]


@pytest.mark.parametrize(
    ("meanwhile", "error"),
    [
        (lambda user: user.user_permissions.clear(), "no longer has the permission"),
        (
            lambda user: User.objects.filter(pk=user.pk).update(is_active=False),
            "no longer has the permission",
        ),
        (lambda user: Access.objects.update(enabled=False), "Actions are off"),
        (lambda user: Pool.objects.update(collector="other.example"), "collector has changed"),
        (lambda user: Schedd.objects.update(error="It is down."), "stale"),
        (lambda user: Action.objects.update(deadline=timezone.now()), "nothing was done"),
    ],
)
def test_the_task_checks_everything_again(queue, actor, ann, viewer, meanwhile, error):
    pk = only_confirm(ann)
    meanwhile(ann.user)
    tasks.carry_out(pk)
    record = shown(viewer, pk)
    assert (record["state"], record["outcomes"]) == ("stopped", {"not_tried": 3})
    assert error in record["error"]
    assert actor.commands == []


def test_a_crash_leaves_what_is_known(queue, actor, ann, monkeypatch):
    monkeypatch.setattr(jobs, "BATCH", 1)
    actor.hook = lambda: len(actor.commands) == 2 and raising(SystemExit)()
    pk = only_confirm(ann)
    with pytest.raises(SystemExit):
        tasks.carry_out(pk)
    assert shown(ann, pk)["state"] == "running"

    Action.objects.update(deadline=timezone.now() - timedelta(seconds=1))
    tasks.carry_out(pk)
    record = shown(ann, pk)
    assert (record["state"], len(actor.commands)) == ("stopped", 2)
    assert targets(ann, record) == {"1.0": "done", "2.0": "unknown", "3.0": "not_tried"}
    assert "will not be resumed" in ann.get(f"/actions/{pk}/").text


def test_a_time_out_is_unknown_and_does_not_stop_other_schedds(fake, queue, actor, ann):
    fake.add_schedd("b.example").submit("9.0")
    fake.poll()
    actor.hook = lambda: len(actor.commands) == 1 and raising(NoAnswerError("Too slow."))()
    record = carry_out(ann, "hold")
    assert record["outcomes"] == {"unknown": 3, "done": 1}
    assert record["error"] == "a.example: Too slow."
    assert Schedd.objects.get(name="a.example").timeouts == 1


def test_a_lost_reply_is_no_refusal(queue, actor, ann, monkeypatch):
    act = actor.act
    monkeypatch.setattr(actor, "act", lambda *given: act(*given) and raising(CondorError("Cut"))())
    assert carry_out(ann, "hold")["outcomes"] == {"done": 3}


def test_a_restored_back_up_replays_nothing(queue, actor, ann):
    unconfirmed, pk = preview(ann, "hold"), only_confirm(ann)
    confirmation.end_all("Restored.")
    tasks.carry_out(pk)
    assert confirm(ann, unconfirmed).status_code == 404
    assert (shown(ann, pk)["outcomes"], actor.commands) == ({"unknown": 3}, [])
