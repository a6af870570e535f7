import csv
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from jobs.ingest import retention
from jobs.models import PollState, hour_of
from tests.workflows.conftest import DAY, HOUR, NOW
from workflows.completion.estimate import Pace, estimate

MOMENT = datetime.fromtimestamp(NOW, UTC)


def submit(schedd, cluster, procs, at=NOW - 2 * HOUR, ended=None, name="scan", **more):
    for proc in procs:
        job = schedd.submit(f"{cluster}.{proc}", JobBatchName=f'"{name}"', QDate=at, **more)
        if ended:
            schedd.finish(job, CompletionDate=ended, JobCurrentStartDate=at)


@pytest.fixture
def progress(fake, api):
    def read():
        fake.poll()
        return api("workflow-progress", name="scan")["results"][0]

    return read


def test_jobs_not_yet_materialised_are_left_to_do(schedd, progress, page):
    size = {"TotalSubmitProcs": 100}
    submit(schedd, 1, range(10), ended=NOW - 80 * 60, **size)
    submit(schedd, 1, range(10, 25), ended=NOW - 600, **size)
    submit(schedd, 1, range(25, 30), JobStatus=2, **size)
    schedd.clusters.append({"ClusterId": 1, "JobMaterializeNextProcId": 30, **size})
    found = progress()
    assert (found["total"], found["left"], found["unmaterialized_jobs"]) == (100, 75, 70)
    assert (found["fraction"], found["is_lower_bound"]) == (0.25, False)
    assert found["ends_at"] == "2027-03-10T17:00:00Z"  # 25 jobs since 11:00
    assert "scan 25 % Should end in 4 h 30 min" in page("/workflows/")


def test_the_csv_of_workflows_has_their_progress(fake, schedd, viewer):
    submit(schedd, 1, range(3), ended=NOW - HOUR, name="=1+1, a/b")
    submit(schedd, 1, [3], name="=1+1, a/b")
    fake.poll()
    [row] = csv.DictReader(viewer.get("/workflows/?format=csv").getvalue().decode().splitlines())
    assert (row["name"], row["idle_jobs"]) == ("'=1+1, a/b", "1")
    assert (row["progress.fraction"], row["progress.left"]) == ("0.75", "1")
    assert row["progress.why_no_end"] == "None of its jobs is running."


def test_unknown_progress_is_not_zero(schedd, progress):
    submit(schedd, 1, [0], JobUniverse=7, Cmd='"/usr/bin/condor_dagman"')
    found = progress()
    assert found["why_unknown"] == "DAGMan has not reported its nodes."
    assert (found["total"], found["done"], found["left"]) == (None, None, None)


def test_a_cluster_counts_the_jobs_that_ended_before_the_history_or_expired(schedd, progress):
    old = {"at": NOW - 50 * DAY, "TotalSubmitProcs": 100}
    submit(schedd, 1, range(70, 80), ended=NOW - 40 * DAY, **old)
    submit(schedd, 1, range(80, 90), ended=NOW - HOUR, **old)
    submit(schedd, 1, range(90, 100), **old)
    assert (progress()["fraction"], progress()["outcome_unknown"]) == (0.9, 70)
    retention.expire(MOMENT)
    found = progress()
    assert (found["fraction"], found["outcome_unknown"], found["is_lower_bound"]) == (
        0.9,
        80,
        False,
    )


@pytest.mark.parametrize(("cluster", "name", "fraction"), [(2, "scan", 1 / 3), (1, "other", 0.5)])
def test_otherwise_a_short_history_gives_a_lower_bound(schedd, progress, cluster, name, fraction):
    old = {"at": NOW - 20 * DAY, "TotalSubmitProcs": 100}
    submit(schedd, 1, [97], ended=NOW - HOUR, **old)
    submit(schedd, 1, [98], **old)
    submit(schedd, cluster, [99], name=name, **old)
    found = progress()
    assert (found["fraction"], found["is_lower_bound"]) == (fraction, True)


def test_a_name_that_is_used_again_starts_from_nothing(schedd, progress):
    submit(schedd, 1, range(8), at=NOW - 5 * DAY, ended=NOW - 4 * DAY)
    assert (progress()["fraction"], progress()["left"]) == (1, 0)
    submit(schedd, 2, range(2))
    assert (progress()["total"], progress()["fraction"]) == (2, 0)


def test_removals_give_no_rate_and_nor_does_a_schedd_that_is_down(schedd, progress):
    submit(schedd, 1, range(30), JobStatus=2, JobCurrentStartDate=NOW - HOUR)
    for proc in range(15):
        schedd.finish(f"1.{proc}", JobStatus=3, EnteredCurrentStatus=NOW - 60)
    assert (progress()["failed"], progress()["ends_at"]) == (15, None)
    for proc in range(15, 27):
        schedd.finish(f"1.{proc}", CompletionDate=NOW - 30)
    assert progress()["ends_at"] == "2027-03-10T12:45:00Z"
    schedd.down = True
    found = progress()
    assert (found["stale"], found["ends_at"], found["left"]) == (True, None, 3)


def test_a_history_without_its_queue_does_not_say_that_all_has_ended(schedd, progress, api):
    submit(schedd, 1, range(3), ended=NOW - HOUR)
    assert progress()["fraction"] == 1
    PollState.objects.update(queue_read_at=None)  # as with a dump of condor_history
    assert api("workflow-progress")["results"][0]["fraction"] is None


HOURS = [hour_of(MOMENT) - ago for ago in range(6)]
STEADY = Pace(
    left=300,
    running=50,
    ended=1000,
    endings=dict.fromkeys(HOURS, 100) | {HOURS[0]: 50},
    first_started_at=MOMENT - timedelta(days=1),
)


def test_a_steady_rate_gives_the_end():
    assert estimate(STEADY, MOMENT) == (MOMENT + timedelta(hours=3), 100, None)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"running": 0}, "None of its jobs is running"),
        ({"running": 1001}, "Too few"),
        ({"endings": {HOURS[0]: 9}}, "Too few"),
        ({"endings": dict.fromkeys(HOURS[2:], 100)}, "changing"),
        ({"endings": {HOURS[0]: 500}}, "changing"),
        ({"last_submitted_at": MOMENT - timedelta(hours=11)}, "still being submitted"),
        ({"left": 10**9}, "more than 90 days"),
    ],
)
def test_no_end_is_given_where_the_rate_says_nothing(change, reason):
    found = estimate(replace(STEADY, **change), MOMENT)
    assert found.ends_at is None
    assert reason in found.why_not
