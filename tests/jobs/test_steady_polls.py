"""A poll's work follows what has changed, and misses no change."""

import time
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jobs import changes, rotation
from jobs.models import HistoryGap, Job
from jobs.status import BY_JOB_STATUS
from pools.models import Pool

LONG_AGO = int(time.time()) - 3_600


@pytest.fixture
def settled(fake, monkeypatch):
    """Twenty jobs that have long been idle, of which a poll reads the first in its turn."""
    monkeypatch.setattr(rotation, "ALWAYS_READ", 0)
    monkeypatch.setattr(changes, "WORTH_COUNTING", 1)
    jobs = [fake.a.submit(Project='"p"', EnteredCurrentStatus=LONG_AGO) for _ in range(20)]
    fake.poll()
    fake.a.read.clear()
    fake.a.listed.clear()
    return jobs


def assert_agrees(schedd):
    assert {job.job_id: job.status for job in Job.objects.filter(queued=True)} == {
        job_id: BY_JOB_STATUS[ad["JobStatus"]] for job_id, ad in schedd.queue.items()
    }


def test_only_what_changed_is_listed_and_read(fake, settled):
    fake.a.queue[settled[9]] |= {"JobStatus": 5, "EnteredCurrentStatus": int(time.time())}
    fake.poll()
    assert [cluster for cluster, _, _ in fake.a.listed] == [10]
    assert [cluster for cluster, _, _ in fake.a.read] == [1, 10]
    assert_agrees(fake.a)


def test_a_reading_made_before_the_listing_undoes_no_change(fake, settled):
    def start_a_job_and_list(waiting):
        fake.a.queue[settled[0]] |= {"JobStatus": 2, "EnteredCurrentStatus": int(time.time())}
        return listing(waiting)

    listing, fake.a.listing = fake.a.listing, start_a_job_and_list
    fake.stream = lambda *request: iter(list(fake.call(*request)))  # at once, as a child does
    fake.poll()
    assert [cluster for cluster, _, _ in fake.a.read] == [1, 1]
    assert_agrees(fake.a)


def test_a_miscount_of_held_jobs_has_no_idle_job_named(fake, settled):
    held = [fake.a.submit(JobStatus=5, EnteredCurrentStatus=LONG_AGO) for _ in range(3)]
    fake.poll()
    fake.a.listed.clear()
    fake.a.finish(held[0], JobStatus=3)
    fake.poll()
    assert [cluster for cluster, _, _ in fake.a.listed] == [22, 23]
    assert_agrees(fake.a)


def test_a_new_plan_reads_all(fake, settled):
    Pool.objects.update(workflow_attributes="Project")
    fake.poll()
    assert Job.objects.filter(workflow="p").count() == len(fake.a.read) == 20


@pytest.mark.parametrize(
    "change",
    [
        lambda schedd: schedd.submit("99.0", EnteredCurrentStatus=LONG_AGO),
        lambda schedd: schedd.queue["9.0"].update(JobStatus=5),
        lambda schedd: schedd.queue.pop("9.0"),
        lambda schedd: schedd.finish("9.0", JobStatus=3),
    ],
    ids=["backdated", "held", "vanished", "removed"],
)
def test_a_change_that_leaves_no_time_behind_is_found_at_once(fake, settled, change):
    change(fake.a)
    fake.poll()
    assert_agrees(fake.a)


def test_changes_that_cancel_in_the_counts_are_found_when_their_turn_comes(fake, settled):
    del fake.a.queue[settled[0]]
    fake.a.submit("99.0", EnteredCurrentStatus=LONG_AGO)
    fake.poll()
    assert_agrees(fake.a)


def test_a_job_that_the_counts_hide_is_not_given_up_as_vanished(fake, settled):
    running = fake.a.submit(JobStatus=2, EnteredCurrentStatus=LONG_AGO)
    fake.poll()
    fake.a.queue[running]["JobStatus"] = 1  # on a schedd whose clock is far behind
    fake.a.finish(settled[-1], JobStatus=3)
    fake.poll()
    assert_agrees(fake.a)
    assert not HistoryGap.objects.exists()


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(1, 25), st.sampled_from([1, 2, 5, None])), max_size=6))
def test_any_moves_between_two_polls_are_found(fake, settled, moves):
    for cluster, status in moves:
        if status:
            fake.a.submit(f"{cluster}.0", JobStatus=status, EnteredCurrentStatus=int(time.time()))
        else:
            fake.a.queue.pop(f"{cluster}.0", None)
    fake.poll()
    assert_agrees(fake.a)


@pytest.mark.parametrize(("status", "promise"), [(2, 600), (1, 1800)])
@pytest.mark.parametrize("interval", [20, 60, 240])
def test_rotation_keeps_its_promise_without_bursts(fake, status, promise, interval, monkeypatch):
    monkeypatch.setattr(rotation, "ALWAYS_READ", 1)
    for _ in range(400):
        fake.a.submit(JobStatus=status)
    fake.poll()
    jobs = Job.objects.all()
    jobs.update(read_time=0)
    for now in range(interval, 3 * promise, interval):
        assert not jobs.filter(read_time__lt=now - promise).exists()
        parts = rotation.whose_turn(jobs, datetime.fromtimestamp(now, UTC), interval)
        due = [key for part in parts for key in part]
        assert len(due) <= 1.3 * 400 * interval / promise
        jobs.among(due).update(read_time=now)
