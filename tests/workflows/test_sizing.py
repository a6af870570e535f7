from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.ads.holds import exceeded
from tests.workflows.conftest import DAY, HOUR, NOW
from workflows.sizing.kinds import kinds_of
from workflows.sizing.needs import SizedJob, rounding_of

OVER = "Error from slot1@n.example: Job has gone over cgroup memory limit of 2048 megabytes."
JOB = SizedJob(run_seconds=HOUR, memory_mb=8192, memory_used_mb=900, requested_cores=1, cores=1)
SMALL = replace(JOB, memory_mb=2000)
HELD = replace(SMALL, status="held", succeeded=None, exceeded="memory", hold_reason=OVER)


def like(job, count, **changes):
    return [replace(job, **changes)] * count


def memory(*jobs):
    [kind] = kinds_of(job for some in jobs for job in some)
    return kind.memory


def test_the_request_fits_95_in_100_and_saves_on_those():
    advice = memory(like(JOB, 95), like(JOB, 5, memory_used_mb=7000))
    assert (advice.line, advice.unfitted_jobs) == ("request_memory = 1024MB", 5)
    assert (advice.saved_hours, advice.p95_used, advice.most_used) == (95 * 7, 900, 7000)
    assert sum(each.jobs for each in advice.bins) == 100
    assert memory(like(JOB, 94), like(JOB, 6, memory_used_mb=7000)).line is None


@pytest.mark.parametrize(("used", "rounded"), [(5, 5), (1025, 1221), (1221, 1221), (5000, 7325)])
def test_use_is_rounded_as_a_schedd_rounds_it(used, rounded):
    assert rounding_of(used)[1] == rounded


def test_advice_covers_the_rounded_use_but_rounding_never_raises_a_request():
    assert memory(like(JOB, 20, memory_used_mb=1025)).request == 1280
    for used in 5000, 7325:  # the exact figure, and an ad with only the rounded one
        advice = memory(like(JOB, 20, memory_mb=6000, memory_used_mb=used))
        assert (advice.verdict, advice.request, advice.unfitted_jobs) == ("keep", 6000, 0)


def test_jobs_that_nothing_stopped_can_need_more():
    assert memory(like(SMALL, 20, memory_used_mb=2900)).line == "request_memory = 2944MB"


@pytest.mark.parametrize(
    "stopped",
    [
        HELD,
        replace(HELD, memory_mb=9000),
        replace(HELD, status="removed", succeeded=False),
        replace(HELD, status="running", memory_mb=9000),
        replace(HELD, status="completed", succeeded=True),
    ],
    ids=["held", "edited", "removed", "released with more", "lucky the second time"],
)
def test_a_job_held_for_exceeding_needs_more_whatever_was_measured(stopped):
    advice = memory(like(SMALL, 18), like(stopped, 2))
    assert (advice.verdict, advice.p95_used, advice.outgrown_jobs) == ("try_more", None, 2)
    assert (advice.line, advice.saved_hours) == ("request_memory = 4096MB", None)


@pytest.mark.parametrize("reason", [OVER, "memory usage exceeded request_memory"])
@pytest.mark.parametrize(("used", "request_mb"), [(2900, 2944), (900, 3968)])
def test_a_job_that_succeeded_with_more_shows_what_fits(reason, used, request_mb):
    released = replace(HELD, status="completed", succeeded=True, hold_reason=reason, memory_mb=3900)
    advice = memory(like(SMALL, 18), like(released, 2, memory_used_mb=used))
    assert (advice.verdict, advice.request, advice.requested) == ("raise", request_mb, 2000)


@pytest.mark.parametrize("never_held", [0, 10])
def test_a_batch_that_was_all_given_more_is_judged_by_its_peaks(never_held):
    released = replace(JOB, exceeded="memory", hold_reason="memory usage exceeded request_memory")
    advice = memory(like(released, 20), like(JOB, never_held))
    assert (advice.line, advice.outgrown_jobs) == ("request_memory = 1024MB", 20)


@pytest.mark.parametrize(("used", "trial"), [(3000, 4096), (6000, 6016)])
def test_a_trial_doubles_only_what_was_too_little(used, trial):
    assert memory(like(SMALL, 18, memory_used_mb=used), like(HELD, 2)).request == trial


def test_a_failed_job_counts_only_if_it_went_over():
    failed = replace(SMALL, succeeded=False, memory_used_mb=20)
    assert memory(like(SMALL, 20, memory_used_mb=1900), like(failed, 500)).verdict == "keep"
    assert memory(like(SMALL, 20), like(failed, 2, memory_used_mb=2100)).verdict == "try_more"
    assert memory(like(SMALL, 20), like(failed, 2, exit_code=50_660)).verdict == "try_more"


def test_unknown_use_and_few_jobs_give_no_advice():
    advice = memory(like(JOB, 50), like(JOB, 50, memory_used_mb=None))
    assert (advice.verdict, advice.request, advice.unmeasured_jobs) == ("unmeasured", None, 50)
    assert kinds_of(like(JOB, 19)) == []


@pytest.mark.parametrize("other", [{"command": "merge"}, {"memory_mb": 9000}, {"disk_kb": 10**8}])
def test_a_rare_kind_of_job_gets_advice_of_its_own(other):
    kinds = kinds_of(like(JOB, 980) + like(JOB, 20, memory_used_mb=8000, **other))
    assert [(kind.jobs, kind.memory.verdict) for kind in kinds] == [(980, "lower"), (20, "keep")]


def test_an_owners_small_workflows_are_taken_together():
    jobs = like(JOB, 21, workflow="large") + [replace(JOB, workflow=f"w{n}") for n in range(20)]
    assert [(k.family.workflow, k.workflows) for k in kinds_of(jobs)] == [("large", 1), (None, 20)]


def test_cores_and_disk_get_lines_too():
    job = replace(JOB, requested_cores=8, cores=8, cpu_efficiency=0.255, memory_mb=1000)
    [kind] = kinds_of(like(job, 20, disk_kb=10 * 1024**2, disk_used_kb=950_000))
    assert kind.submit_lines == ["request_disk = 1024MB", "request_cpus = 2"]
    assert (kind.disk.saved_hours, kind.cores.saved_hours) == (20 * 9, 20 * 6)


sizes = st.integers(1, 200_000)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.just(30_000) | sizes, sizes), min_size=20, max_size=39))
def test_a_request_fits_as_many_as_it_says(pairs):
    for kind in kinds_of(replace(JOB, memory_mb=asked, memory_used_mb=u) for asked, u in pairs):
        assert kind.memory.unfitted_jobs <= kind.jobs // 20
        assert kind.memory.saved_hours >= 0
        assert sum(each.jobs for each in kind.memory.bins) == kind.jobs


@pytest.mark.parametrize(
    ("code", "subcode", "reason", "used", "resource"),
    [
        (34, 0, OVER, None, "memory"),
        (34, 104, "Out of resources", None, "disk"),
        (21, 0, "Error from slot1@memory1.a.example: disk usage exceeded request_disk", 1, "disk"),
        (3, 0, "PeriodicHold expression 'MemoryUsage > RequestMemory' is TRUE", None, "memory"),
        (26, 0, "'MemoryUsage > RequestMemory || NumJobStarts > 5' is TRUE", 50, None),
        (26, 0, "'MemoryUsage > RequestMemory || NumJobStarts > 5' is TRUE", 150, "memory"),
        (12, 122, "Transfer output files failure: Disk quota exceeded", None, None),
        (1, 0, "memory exceeded, says the admin", None, None),
    ],
)
def test_which_holds_are_for_exceeding_a_request(code, subcode, reason, used, resource):
    assert exceeded(code, subcode, reason, 100, used, None, None) == resource


def ran(schedd, count, owner, ago=HOUR, **attributes):
    ad = {"Owner": f'"{owner}"', "JobBatchName": '"fit"', "RequestMemory": 8192}
    ad |= {"ResidentSetSize_RAW": 900 * 1024, "RemoteWallClockTime": 2 * HOUR}
    for _ in range(count):
        schedd.finish(schedd.submit(**ad | attributes), CompletionDate=NOW - ago)


def test_the_ranking_leads_to_a_line_to_paste(fake, schedd, api, page):
    ran(schedd, 20, "=big")
    ran(schedd, 2, "=big", JobUniverse=7)
    ran(schedd, 1, "small", RequestMemory=1924)
    ran(schedd, 1, "small", RequestMemory=500)
    ran(schedd, 1, "small", ago=9 * DAY)
    ran(schedd, 1, "unmeasured", ResidentSetSize_RAW=None)
    fake.poll()
    rows = api("right-sizing")["results"]
    assert [(row["name"], row["unused_memory_gb_hours"]) for row in rows] == [
        ("=big", pytest.approx(20 * 2 * (8192 - 900) / 1024)),
        ("small", pytest.approx(2)),
        ("unmeasured", None),
    ]
    assert api("right-sizing", days=30, by="workflow")["results"][0]["sized_jobs"] == 24
    assert "=big 20 285 89 %" in page("/right-sizing/")
    words = page("/right-sizing/advice/", by="owner", name="=big")
    assert "1 GB would have done for all of them, and saved 280 GB-hours." in words
    assert "request_memory = 1024MB" in words
    assert "There is no advice yet" in page("/right-sizing/advice/", name="small")


@pytest.mark.parametrize("fate", ["held", "removed", "released"])
def test_held_jobs_reach_the_advice_from_their_ads(fake, schedd, api, fate):
    ran(schedd, 19, "ann", RequestMemory=2048)
    prefix = "" if fate == "held" else "Last"
    hold = {f"{prefix}HoldReason": f'"{OVER}"', f"{prefix}HoldReasonCode": 34}
    for _ in range(2):
        job = schedd.submit(
            Owner='"ann"',
            JobBatchName='"fit"',
            RequestMemory=6000 if fate == "released" else 2048,
            JobStatus=5 if fate == "held" else 1,
            EnteredCurrentStatus=NOW - 60,
            RemoteWallClockTime=60,
            **hold,
        )
        if fate == "removed":
            schedd.finish(job, JobStatus=3)
    fake.poll()
    [kind] = api("right-sizing/advice", by="workflow", name="fit")["kinds"]
    assert (kind["jobs"], kind["submit_lines"]) == (21, ["request_memory = 4096MB"])
    assert api("right-sizing")["results"][0]["exceeded_jobs"] == 2
