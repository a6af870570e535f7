"""A portal that the last release wrote, opened by today's code in each of the four ways."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.harness.condor import AP1, NEVER_MATCHES, CondorPool
from tests.harness.pilots import ACCEPTS_TOKENS
from tests.harness.portal import Portal
from tests.harness.processes import ROOT
from tests.harness.released import operate, unpack_release
from tests.harness.services import PostgreSQL

pytestmark = [pytest.mark.condor, pytest.mark.services, pytest.mark.slow]

WAYS = "SQLite in place", "PostgreSQL in place", "restored to SQLite", "restored to PostgreSQL"
TEMPLATE = f"executable = sleeper.sh\n{NEVER_MATCHES}"
IS_PILOT = "PortalWorker =!= undefined"
DUMPED_JOB = (
    'GlobalJobId = "far.example#{0}.0#1"\nClusterId = {0}\nProcId = 0\nJobStatus = 5\nOwner = "u"\n'
    'HoldReasonCode = 13\nHoldReason = "No input"\nEnteredCurrentStatus = 1798758400\n'
    "ServerTime = 1798758500\n\n"
)


def report_progress(condor, cluster, events):
    counters = {"Events": events, "MaxEvents": 100, "LastUpdate": int(time.time()) + events}
    edits = [part for n, v in counters.items() for part in (f"ChirpCMSSW_sim_{n}", str(v))]
    condor.run("condor_qedit", "-name", AP1, str(cluster), *edits)


@pytest.fixture(scope="module")
def upgrade(tmp_path_factory):
    directory = tmp_path_factory.mktemp("upgrade")
    release, backup = unpack_release(directory / "release"), str(directory / "backup")
    with ExitStack() as stack:
        condor = stack.enter_context(CondorPool(ACCEPTS_TOKENS))
        servers = [stack.enter_context(PostgreSQL("fsync=off")) for _ in range(2)]

        def portal(name, server=None, **options):
            (directory / name).mkdir(exist_ok=True)
            database = {"DATABASE_URL": server.url} if server else {}
            return Portal(
                directory / name, PORTAL_PILOT_DIR=str(condor.work), **database, **options
            )

        tokens, before, running = use_release(portal("0", program=release), condor, backup)
        pilots = change_pool(condor, running)

        def open_in(way):
            name, server = (
                str(WAYS.index(way)),
                dict(zip(WAYS[1::2], servers, strict=True)).get(way),
            )
            if way == "PostgreSQL in place":
                portal(name, server, program=release).run("restore", backup)
            source = backup if way.startswith("restored") else None
            return operate(portal(name, server), "upgrade_and_poll", tokens=tokens, backup=source)

        with ThreadPoolExecutor(2) as threads:
            after = dict(zip(WAYS, threads.map(open_in, WAYS), strict=True))
        left = [ad["ClusterId"] for ad in condor.queue(where=IS_PILOT)]
    return SimpleNamespace(before=before, after=after, running=running, pilots=pilots, left=left)


def use_release(old, condor, backup):
    (script := condor.work / "sleeper.sh").write_text("#!/bin/sh\nexec sleep 600\n")
    script.chmod(0o755)
    (dump := old.directory / "queue.txt").write_text("".join(map(DUMPED_JOB.format, range(1, 26))))
    team = 'My.Team = "red"'
    ending, running = (condor.submit(team, "batch_name = reports") for _ in range(2))
    condor.submit(NEVER_MATCHES, count=2)
    condor.submit("hold = true")
    failed = condor.submit("executable = /bin/false", team)
    condor.wait_until_gone(failed)
    for cluster in ending, running:
        condor.wait_for_status(cluster, 2)
        report_progress(condor, cluster, 10)
    tokens = operate(
        old,
        "set_up",
        **{"collector": condor.collector, "pool_token": condor.token(), "schedd": AP1},
        template=TEMPLATE,
        dumps=[str(dump), str(ROOT / "tests/cases/epochs.long")],
    )
    for cluster in ending, running:
        report_progress(condor, cluster, 40)
    condor.run("condor_rm", "-name", AP1, str(ending))
    condor.wait_until_gone(ending)
    return tokens, operate(old, "poll_and_back_up", tokens=tokens, backup=backup), running


def change_pool(condor, running):
    """While no portal looks, a pilot starts and a job ends. Returns the pilots, that one first."""
    pilots = sorted(ad["ClusterId"] for ad in condor.queue(where=IS_PILOT))
    condor.run("condor_qedit", "-name", AP1, str(pilots[0]), "Requirements", "true")
    condor.run("condor_rm", "-name", AP1, str(running))
    condor.run("condor_reschedule", "-name", AP1)
    condor.wait_for_status(pilots[0], 2)
    condor.wait_until_gone(running)
    return pilots


@pytest.fixture(params=WAYS)
def way(request):
    return request.param


@pytest.fixture
def upgraded(upgrade, way):
    return upgrade.after[way]["upgraded"]


@pytest.fixture
def polled(upgrade, way):
    return upgrade.after[way]["polled"]


def differences(old, new, path):
    """Today's API may have more fields. Staleness goes by the clock, and by a restore."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old.keys() - {"stale", "why_stale", "stale_jobs", "statistics", "verdict"}:
            yield from differences(old[name], new.get(name, "(no such field)"), f"{path}.{name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for at, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}[{at}]")
    elif old != new:
        yield f"{path}: {old!r} became {new!r}"


def from_epochs(row):
    """What the release made of the epoch file, which it took for a queue."""
    in_dump = row.get("pool") == "dumped" and AP1 in (row.get("schedd"), row.get("name"))
    return in_dump or row.get("name") in ("epochs.long", "dumped")


def words(pages, url):
    return " ".join(re.sub(r"<[^>]*>", " ", pages[url]).split())


def test_the_release_wrote_some_of_everything(upgrade):
    before = upgrade.before
    assert [name for name, stored in before.items() if not stored] == []
    assert {job["status"] for job in before["jobs"]} == {
        *("idle", "running", "held", "completed", "removed")
    }
    reporting = [job for job in before["jobs"] if job["workflow"] == "reports"]
    assert [job["progress"]["events"] for job in reporting] == [40, 40]
    assert [version["content"]["rules"][0]["limit"] for version in before["policy-versions"]] == [
        30,
        20,
        10,
    ]
    assert (len(before["queues"][0]["ces"]), len(before["workers"])) == (2, 2)
    assert "Known" in [problem["note"] for problem in before["problems"]]
    assert before["may_edit"] == {"admin": True, "operator": True, "viewer": False}


def test_the_api_answers_as_it_did(upgrade, upgraded):
    def comparable(seen):
        return {
            path: [row for row in answer if not from_epochs(row)]
            if isinstance(answer, list)
            else answer
            for path, answer in seen.items()
            if path not in ("pages", "submission")
        }

    assert list(differences(comparable(upgrade.before), comparable(upgraded), "")) == []


def test_the_pages_show_history_schedule_and_progress(upgrade, upgraded):
    pages, queue = upgraded["pages"], upgraded["queues"][0]["id"]
    history = words(pages, f"/admin/queues/queue/{queue}/history/")
    assert history.count("operator") == 4
    assert all(re.search(rf"\b{limit}\b", history) for limit in (9, 5, 4, 2))
    schedule = words(pages, "/admin/django_celery_beat/periodictask/")
    assert "every 45 seconds" in schedule
    assert ("Tidy up" in schedule, "Expire old data" in schedule) == (True, False)
    assert "Known" in words(pages, "/problems/?pool=dumped")
    assert "Downtime" in words(pages, f"/queues/{queue}/")
    for job in (job for job in upgraded["jobs"] if job["workflow"] == "reports"):
        assert re.search(r"\bsim\b.*\b40\b", words(pages, f"/jobs/{job['id']}/"))


def test_epoch_records_in_a_dump_become_runs(upgrade, polled):
    def counts(seen):
        return next(dump["counts"] for dump in seen["dumps"] if dump["name"] == "epochs.long")

    assert (counts(upgrade.before), counts(polled)) == ({"queued": 14}, {"run": 14})
    assert [
        job["status"] for job in polled["jobs"] if job["pool"] == "dumped" and job["queued"]
    ] == ["held"] * 25
    assert "vanished" not in [job["status"] for job in polled["jobs"]]


def test_polling_goes_on_with_the_same_jobs(upgrade, polled):
    def live(seen):
        return {job["id"]: job for job in seen["jobs"] if job["pool"] == "live"}

    before, now = live(upgrade.before), live(polled)
    assert now.keys() == before.keys()
    changed = {
        j["job_id"]: j["status"] for pk, j in now.items() if j["status"] != before[pk]["status"]
    }
    assert changed == {f"{upgrade.running}.0": "removed", f"{upgrade.pilots[0]}.0": "running"}
    assert not any(pool["stale"] for pool in polled["pools"])


def test_usage_is_filled_from_the_stored_jobs_and_goes_on(upgrade, polled, way):
    for seen, usage in zip((upgrade.before, polled), upgrade.after[way]["usage"], strict=True):
        jobs = [job for job in seen["jobs"] if job["workflow"] == "reports"]
        [row] = [row for row in usage["rows"] if row["name"] == "reports"]
        assert round(row["core_hours"] * 3600) == sum(job["run_seconds"] for job in jobs) > 0
        assert row["removed_jobs"] == sum(job["status"] == "removed" for job in jobs)
        assert (usage["total"]["failed_jobs"], usage["gaps"]) == (1, [])


def test_live_workers_are_still_tracked_and_none_is_added(upgrade, polled):
    started, waiting = upgrade.pilots
    states = {w["job_id"]: (w["state"], w["unaccounted"]) for w in polled["workers"]}
    assert states == {f"{started}.0": ("running", False), f"{waiting}.0": ("submitted", False)}
    assert sorted(upgrade.left) == upgrade.pilots


def test_only_a_restore_switches_submission_off(upgrade, polled, way):
    assert polled["submission"]["submitting"] == way.endswith("in place")
    assert polled["submission"]["portal_id"] == upgrade.before["submission"]["portal_id"]
