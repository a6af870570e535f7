"""Actions on a pool that takes tokens, with jobs of two owners. `condor_q` is the judge."""

import re
import subprocess
import sys

import pytest
from django.utils.html import escape

from actions.models import Access
from jobs.models import Job
from pools.condor import LivePool, Reader, actions
from pools.models import Pool
from portal import cycle
from queries.tasks import start_query
from tests.actions.conftest import carry_out, confirm, preview, stored, targets, turn_on
from tests.harness.condor import AP1, AP2, TOKENS_ONLY, CondorPool
from tests.harness.processes import owner_name, wait_for

pytestmark = [pytest.mark.condor, pytest.mark.slow]

# The Unix account of the tests is a queue super user and may drain, so a fall-back to it shows.
SETTINGS = f"""{TOKENS_ONLY}
SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS, FS
SEC_WRITE_AUTHENTICATION_METHODS = IDTOKENS, FS
QUEUE_SUPER_USERS = root, condor, portal, unrecorded, {owner_name()}
IMMUTABLE_JOB_ATTRS = RequestDisk
"""
ADD_RECORD = """
import sys, htcondor2
schedd = htcondor2.Collector(sys.argv[1]).locate(htcondor2.DaemonType.Schedd, sys.argv[2])
htcondor2.Schedd(schedd).addUserRec("portal@localhost")
"""
IDLE, RUNNING, HELD = 1, 2, 5
SLEEP = {
    "executable": "/bin/sleep",
    "arguments": "600",
    "transfer_executable": "false",
    "initialdir": "/",
    "request_memory": "100",
    "requirements": "false",
}


class Site:
    def __init__(self, condor):
        self.condor = condor
        self.tokens = {name: condor.token(owner=name) for name in ("alice", "bob", "portal")}
        self.read_only = condor.token("-authz", "READ", owner="monitor")

    def submit(self, owner, count=1, schedd=AP1, **commands):
        location = self.pool.schedds.get(name=schedd).location
        with Reader(LivePool(self.condor.collector, self.tokens[owner]), 60) as reader:
            commands = SLEEP | commands
            made = [reader.call(actions.submit, location, commands, "false") for _ in range(count)]
        assert not made[0].refusal
        return [f"{each.cluster}.0" for each in made]

    def queue(self, attribute, schedd=AP1):
        ads = self.condor.queue(attribute, schedd=schedd)
        return {f"{ad['ClusterId']}.{ad['ProcId']}": ad.get(attribute) for ad in ads}

    def environment_of_owner(self):
        tokens = self.condor.directory / "own-tokens"
        tokens.mkdir(exist_ok=True)
        (tokens / "owner").touch(0o600)
        (tokens / "owner").write_text(self.condor.token() + "\n")
        return {
            "CONDOR_CONFIG": "ONLY_ENV",
            "_CONDOR_SEC_TOKEN_DIRECTORY": str(tokens),
            "_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS": "IDTOKENS",
        }

    def poll(self):
        cycle.run_cycle(self.pool)


@pytest.fixture(scope="module")
def started():
    with CondorPool(SETTINGS) as condor:
        site = Site(condor)
        # A schedd heeds QUEUE_SUPER_USERS only for the users of whom it has a record.
        for schedd in (AP1, AP2):
            condor.submit("hold = true", schedd=schedd)
            command = [sys.executable, "-c", ADD_RECORD, condor.collector, schedd]
            subprocess.run(command, check=True, env=site.environment_of_owner())
        condor.clear()
        yield site


@pytest.fixture
def site(started, db):
    collector = started.condor.collector
    started.pool = Pool.objects.create(name="real", collector=collector, token=started.read_only)
    turn_on(started.pool, started.tokens["portal"])
    cycle.poll_collector(started.pool)
    yield started
    started.condor.clear()


def test_hold_release_and_remove_change_exactly_the_previewed_jobs(site, ann):
    mine, theirs = site.submit("alice", 2), site.submit("bob")
    [elsewhere] = site.submit("bob", schedd=AP2)
    site.poll()

    hold = preview(ann, "hold", reason='Bad "input" \\ é')
    assert hold["owners"] == [{"owner": "alice", "jobs": 2}, {"owner": "bob", "jobs": 2}]
    [later] = site.submit("alice")
    site.poll()
    assert confirm(ann, hold).json()["outcomes"] == {"done": 4}
    assert site.queue("JobStatus") == dict.fromkeys(mine + theirs, HELD) | {later: IDLE}
    assert site.queue("JobStatus", AP2) == {elsewhere: HELD}
    reason = f"Bad 'input' / é (ann, Condor Portal action {hold['id']}) (by user portal)"
    assert site.queue("HoldReason")[mine[0]] == reason
    assert Job.objects.filter(status="held").count() == 4

    release = preview(ann, "release", filters={"owner": "alice"})
    [held_later] = site.submit("alice", hold="true")
    assert confirm(ann, release).json()["outcomes"] == {"done": 2}
    expected = dict.fromkeys([*mine, later], IDLE) | dict.fromkeys([*theirs, held_later], HELD)
    assert site.queue("JobStatus") == expected
    assert "Because (ann," in site.queue("ReleaseReason")[mine[0]]

    asked = {"over": "queue", "constraint": 'Owner == "alice"', "attributes": [], "group_by": []}
    remove = preview(ann, "remove", query=str(start_query(site.pool, asked, ann.user.pk).pk))
    [last] = site.submit("alice")
    site.condor.run("condor_hold", "-name", AP1, mine[0])
    site.condor.run("condor_rm", "-name", AP1, later)
    site.condor.wait_until_gone(later.partition(".")[0])
    confirm(ann, remove)
    assert targets(ann, remove) == {
        mine[0]: "changed",
        mine[1]: "done",
        later: "gone",
        held_later: "done",
    }
    wait_for(lambda: site.queue("Owner").keys() == {mine[0], *theirs, last}, "the removals")
    [record] = site.condor.history("RemoveReason", where=f"ClusterId == {mine[1]}")
    assert "Because (ann," in record["RemoveReason"]


def test_an_edit_is_read_back_and_only_then_released(site, ann):
    jobs = site.submit("alice", hold="true", **{"MY.MaxWallTimeMins": "10"})
    jobs += site.submit("bob", hold="true")
    site.poll()

    # The schedd lets nobody change RequestDisk.
    refused = carry_out(ann, "edit_and_release", memory_mb=200, disk_mb=500)
    assert refused["outcomes"] == {"refused": 2}
    assert (
        "the new RequestMemory, but no new RequestDisk" in targets(ann, refused, "detail")[jobs[0]]
    )
    assert set(site.queue("JobStatus").values()) == {HELD}

    values = {"memory_mb": 4096, "cores": 2, "wall_minutes": 90, "priority": -5}
    edit = preview(ann, "edit_and_release", **values)
    [later] = site.submit("bob", hold="true")
    assert confirm(ann, edit).json()["outcomes"] == {"done": 2}
    for attribute, new, old in (
        ("RequestMemory", 4096, 100),
        ("RequestCpus", 2, 1),
        ("JobPrio", -5, 0),
        ("JobStatus", IDLE, HELD),
        ("PortalEditReason", f"Because (ann, Condor Portal action {edit['id']})", None),
    ):
        assert site.queue(attribute) == dict.fromkeys(jobs, new) | {later: old}
    assert site.queue("MaxWallTimeMins")[jobs[0]] == 90
    assert site.queue("AllowedExecuteDuration") == {jobs[0]: None, jobs[1]: 5400, later: None}
    assert stored("memory_mb").items() >= (dict.fromkeys(jobs, 4096) | {later: 100}).items()


def test_a_token_that_may_not_act_is_refused_whatever_else_is_in_reach(site, ann, monkeypatch):
    """The pool's token, the host's tokens, its signing key and the Unix account could all act."""
    [idle], [held] = site.submit("alice"), site.submit("alice", hold="true")
    site.pool.save_fields(token=site.tokens["portal"])
    site.poll()
    monkeypatch.setenv("CONDOR_CONFIG", str(site.condor.config))
    monkeypatch.setenv("_CONDOR_TOOL.SEC_CLIENT_AUTHENTICATION_METHODS", "FS, IDTOKENS")
    tokens = site.environment_of_owner()["_CONDOR_SEC_TOKEN_DIRECTORY"]
    monkeypatch.setenv("_CONDOR_SEC_TOKEN_SYSTEM_DIRECTORY", tokens)
    before = [site.queue(name) for name in ("JobStatus", "RequestMemory", "PortalEditReason")]

    turn_on(site.pool, "not.a.token")
    assert carry_out(ann, "remove")["outcomes"] == {"refused": 2}
    assert carry_out(ann, "drain", machine="localhost")["outcomes"] == {"refused": 1}
    turn_on(site.pool, site.condor.token("-authz", "READ", owner="portal"))
    assert carry_out(ann, "hold")["outcomes"] == {"refused": 1}
    assert carry_out(ann, "edit", memory_mb=100)["outcomes"] == {"refused": 2}
    assert before == [
        site.queue(name) for name in ("JobStatus", "RequestMemory", "PortalEditReason")
    ]

    turn_on(site.pool, site.tokens["bob"])
    [own] = site.submit("bob", hold="true")
    site.poll()
    edit = carry_out(ann, "edit_and_release", memory_mb=300)
    assert targets(ann, edit) == {held: "refused", own: "done"}
    assert targets(ann, carry_out(ann, "remove")) == {idle: "refused", held: "refused", own: "done"}
    assert site.queue("RequestMemory").items() >= {idle: 100, held: 100}.items()


def test_a_machine_is_drained_and_put_back(site, ann):
    [job] = site.submit("alice", requirements="true", request_cpus="2")
    site.condor.wait_for_status(job.partition(".")[0], RUNNING)
    site.poll()

    drain = preview(ann, "drain", machine="localhost", reason="It eats jobs")
    assert (drain["running_jobs"], drain["owners"]) == (1, [{"owner": "alice", "jobs": 1}])
    second = preview(ann, "drain", machine="localhost")
    assert confirm(ann, drain).json()["outcomes"] == {"done": 1}
    reason = f"It eats jobs (ann, Condor Portal action {drain['id']})"
    assert site.pool.machines.get().drain_reason == reason
    assert site.condor.slots("DrainReason")[0]["DrainReason"] == reason
    assert confirm(ann, second).json()["outcomes"] == {"changed": 1}

    assert "Cancel draining…" in ann.get("/machines/localhost/").text
    assert carry_out(ann, "cancel_drain", machine="localhost")["outcomes"] == {"done": 1}
    assert site.pool.machines.get().drain_reason is None


def test_the_connection_test_says_what_a_token_allows_and_changes_nothing(site, admin):
    def report(token):
        Access.objects.update(token=token)
        body = {"action": "test_connection", "_selected_action": site.pool.pk}
        page = admin.post("/admin/pools/pool/", body, follow=True)
        rights = page.context["question"].answer["rights"]
        assert all(escape(row["advice"]) in page.text for row in rights)
        return {row["daemon"]: (row["allowed"], row["advice"]) for row in rights}

    def state():
        users = site.condor.run("condor_qusers", "-name", AP1, "-af", "User", "Enabled")
        jobs = site.condor.run("condor_q", "-all", "-name", AP1, "-long")
        return users, re.sub(r"ServerTime = \d+", "", jobs), site.condor.slots("Draining", "Name")

    site.submit("alice", hold="true")
    before = state()
    assert set(report(site.tokens["portal"]).values()) == {("yes", "")}
    found = report(site.condor.token("-authz", "WRITE", owner="unrecorded"))
    assert found[AP1][0] == "own"
    assert 'addUserRec("unrecorded@localhost")' in found[AP1][1]
    assert "QUEUE_SUPER_USERS" not in found[AP1][1]
    assert found["localhost"][0] == "no"
    assert "ALLOW_ADMINISTRATOR" in found["localhost"][1]
    assert "add bob to QUEUE_SUPER_USERS" in report(site.tokens["bob"])[AP2][1]
    assert {allowed for allowed, _ in report(site.read_only).values()} == {"no"}
    assert state() == before
