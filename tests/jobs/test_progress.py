import shutil
import time

import pytest

import condor_progress
from jobs.ads import progress
from jobs.ads.exit_codes import meaning
from portal import cycle
from tests.harness.parts import with_parts
from tests.harness.processes import wait_for

NOW = int(time.time())
RUNNING = {"JobStatus": 2, "JobCurrentStartDate": NOW - 7200, "ServerTime": NOW}


def chirp(tag="", **counters):
    return {f"ChirpCMSSW{tag}{name}": value for name, value in counters.items()}


@pytest.fixture
def read(fake, api):
    def read(**attributes):
        fake.a.submit("1.0", **RUNNING | attributes)
        fake.poll()
        return api("jobs")["results"][0]

    return read


def some(row, *names):
    return tuple(row[name] for name in names)


def test_the_current_step_is_the_last_and_the_untagged_set_is_ignored(read):
    job = read(
        **chirp("_cmsRun1_", Events=400, Done=True),
        **chirp("_cmsRun2_", Events=50),
        **chirp(Events=0),
    )
    assert some(job["progress"], "step", "events", "fraction", "eta_seconds", "state") == (
        "cmsRun2",
        50,
        None,
        None,
        "running",
    )


def test_a_job_removed_during_a_step_is_neither_done_nor_a_success(read):
    job = read(JobStatus=3, Chirp_WMCore_cmsRun_ExitCode=0, **chirp("_cmsRun2_", Done=False))
    assert (job["succeeded"], job["progress"]["step"], job["progress"]["state"]) == (
        False,
        "cmsRun2",
        "none",
    )


def test_steps_sort_naturally_and_those_of_an_earlier_run_are_dropped(read, api):
    old = chirp("_cmsRun3_", Events=9, Done=True, LastUpdate=NOW - 9000)
    job = read(
        **old,
        **chirp("_cmsRun10_", Events=25, MAXEVENTS=100, EventRate=0.5, LastUpdate=NOW),
        **chirp("_cmsRun2_", Done=True),
    )
    assert some(job["progress"], "step", "fraction", "eta_seconds") == ("cmsRun10", 0.25, 150)
    assert [step["name"] for step in api(f"jobs/{job['id']}")["chirp"]["steps"]] == [
        "cmsRun2",
        "cmsRun10",
    ]


@pytest.mark.parametrize(("minutes", "state"), [(44, "running"), (46, "stalled")])
def test_silence_becomes_a_stall(read, api, minutes, state):
    job = read(**chirp(Events=1, MaxEvents=9, EventRate=1, LastUpdate=NOW - 60 * minutes))
    assert (job["progress"]["state"], job["progress"]["eta_seconds"] is None) == (
        state,
        state == "stalled",
    )
    assert api("jobs", progress=state)["count"] == 1


def test_nonsense_counters_are_unknown(read):
    job = read(
        **chirp(
            Events=-1, MaxEvents='"many"', EventRate='real("INF")', Elapsed=NOW, Files=1, MaxFiles=2
        )
    )
    assert some(job["progress"], "events", "event_rate", "fraction") == (None, None, 0.5)


def test_the_trail_is_bounded_and_spans_the_run(read, api, viewer):
    trail = []
    for second in range(1000, 100_000, 180):
        trail = progress.extend_trail(
            trail, {"steps": [{"last_update": second, "events": second}]}, 1000
        )
    gaps = [later[0] - earlier[0] for earlier, later in zip(trail, trail[1:])]  # noqa: B905, RUF007
    assert (len(trail), trail[0][0], trail[-1][0], max(gaps) < 10_000) == (24, 1000, 99_820, True)
    read(**chirp(Events=10, LastUpdate=NOW - 60))
    job = read(**chirp(Events=20, LastUpdate=NOW))
    assert viewer.get(f"/jobs/{job['id']}/").context["chart"]["lines"][0]["values"] == [10, 20]


def test_a_learned_tag_brings_the_counters_that_come_later():
    names = progress.names_to_ask_for(["chirpcmssw_A_Events", "chirpcmssw_A_IOSite_x_ReadBytes"])
    assert {"chirpcmssw_A_done", "chirpcmssw_A_IOSite_x_ReadBytes"} <= set(names)


def test_a_restarted_running_job(read, api):
    times = {"ServerTime": 1617117434, "JobCurrentStartDate": 1617115471, "QDate": 1616890323}
    job = read(**times, RemoteUserCpu=1452.0, RemoteSysCpu=19.0, RemoteWallClockTime=37327.0)
    [row] = api("efficiency")["results"]
    assert (
        job["run_seconds"],
        round(100 * row["cpu_efficiency"], 2),
        round(row["core_hours"], 4),
    ) == (1963, 74.94, 0.5453)
    assert (round(row["queue_seconds"] / 3600, 2), round(row["lost_core_hours"], 2)) == (
        62.54,
        10.37,
    )


def test_a_failed_analysis_job(read):
    data = {"DESIRED_CMSDataset": '"/A/B/USER"', "DESIRED_CMSDataLocations": '"T2_UK_London_IC"'}
    job = read(
        **{
            "JobStatus": 4,
            "ExitCode": 85,
            "Chirp_CRAB3_Job_ExitCode": 8021,
            "CMS_Type": '"Analysis"',
        },
        **{
            "QDate": 1682436369,
            "JobCurrentStartDate": 1682896476,
            "MATCH_GLIDEIN_CMSSite": '"T2_DE_DESY"',
        },
        **chirp(
            Files=1,
            MaxFiles=2,
            Lumis=5,
            MaxLumis=2,
            MaxEvents=-1,
            Events=410,
            ReadBytes=14168755455,
        ),
        **data,
        MachineAttrCMSSubSiteName0="undefined",
    )
    assert (job["ending"]["type"], job["derived"]["input_location"], job["subsite"]) == (
        "FileRead",
        "Offsite",
        None,
    )
    assert (
        round(job["queue_seconds"] / 3600, 2),
        round(job["read_bytes"] / 1e9, 2),
        job["progress"]["fraction"],
    ) == (127.81, 14.17, 0.5)


def test_exit_codes_take_the_first_range_that_fits():
    codes = 0, 50_513, 68_999, 69_000, 80_001, 8028, 8021, 8031, 8001, 139, 1
    kinds = (
        "Success Environment StageOut Publication JobWrapper FileOpen FileRead "
        "OutOfBounds Executable Executable Other"
    )
    assert [meaning(code).type for code in codes] == kinds.split()


def test_a_group_divides_sums_and_leaves_young_jobs_out(fake, api, viewer):
    usual = {"JobBatchName": '"w"', "RemoteSysCpu": 0, "RequestMemory": 1000}
    steps = chirp(
        "_a_",
        Events=100,
        Elapsed=500,
        TotalCPU=1000,
        ReadTimeMsecs=100_000,
        IOSite_far_ReadBytes=8,
        IOSite_far_ReadTimeMS=2000,
    )
    steps |= chirp("_b_", Events=50, Elapsed=300, ReadTimeMsecs=100_000)
    ended = fake.a.submit(
        **usual,
        **steps,
        RequestCpus=8,
        RemoteUserCpu=1600,
        RemoteWallClockTime=1000,
        MemoryUsage=400,
    )
    fake.a.finish(ended, CompletionDate=NOW, ExitCode=8021)
    fake.a.submit(**usual | RUNNING, RemoteUserCpu=7200)
    fake.a.submit(**usual | RUNNING | {"JobCurrentStartDate": NOW - 60}, RemoteUserCpu=1)
    fake.a.submit(**usual)
    fake.poll()
    group = api("efficiency/group", name="w")
    assert some(group, "jobs", "young_jobs", "cpu_efficiency", "wasted_core_hours") == (
        2,
        1,
        8800 / 15_200,
        6400 / 3600,
    )
    assert some(group, "memory_share", "event_rate", "outside_loop_share", "reading_share") == (
        0.4,
        0.1,
        0.2,
        0.25,
    )
    assert [some(step, "name", "cpu_efficiency") for step in group["steps"]] == [
        ("a", 0.25),
        ("b", None),
    ]
    assert group["sources"] == [{"name": "far", "read_bytes": 8, "read_seconds": 2}]
    assert api("efficiency", by="owner", jobs="running")["results"][0]["cpu_efficiency"] == 1
    assert "An input file could not be read" in with_parts(viewer, "/workflows/home/?name=w")


def test_the_reporter_can_be_downloaded(viewer):
    assert b"class Progress" in b"".join(viewer.get("/condor_progress.py").streaming_content)


PAYLOAD = """
import os, sys, time
from condor_progress import Progress
for tag, events in ("first", 30), ("second", 5):
    with Progress(max_events=40, tag=tag) as progress:
        progress.event(events)
        progress.update()
        while not os.path.exists(os.path.join(sys.argv[1], tag)):
            time.sleep(0.1)
        progress.event(40 - events)
"""


@pytest.mark.condor
def test_a_real_job_shows_each_step_while_it_runs_and_its_counters_after(
    condor, watched, api, monkeypatch
):
    shutil.copy(condor_progress.__file__, condor.work)
    (condor.work / "payload.py").write_text(PAYLOAD)
    cluster = condor.submit(
        "executable = /usr/bin/python3", f"arguments = {condor.work}/payload.py {condor.work}"
    )

    def shown():
        cycle.run_cycle(watched)
        return api("jobs", job_id=cluster, schedd="ap1@localhost")["results"][0]

    for step, events in (("first", 30), ("second", 5)):
        expected = step, events, events / 40, "running"
        wait_for(
            lambda e=expected: (
                some(shown()["progress"], "step", "events", "fraction", "state") == e
            ),
            step,
        )
        (condor.work / step).touch()
    monkeypatch.setattr("jobs.ingest.changes.WHOLE_ADS", 0)  # so only learned names are read
    condor.wait_until_gone(cluster)
    job = shown()
    steps = api(f"jobs/{job['id']}")["chirp"]["steps"]
    assert [some(step, "name", "events", "done") for step in steps] == [
        ("first", 40, True),
        ("second", 40, True),
    ]
    assert (job["succeeded"], job["progress"]["state"]) == (True, "done")
