"""Workers on a real pool. Tests that need threads or processes use a portal of their own."""

import signal
import time
from collections import Counter

import pytest
from django.db import transaction
from django.db.models import F

from pools.models import Pool
from portal import cycle
from portal.runtime import first_run
from queues.models import Queue, SubmitTemplate, Worker
from tests.harness.condor import AP1, AP2, NEVER_MATCHES, CondorPool
from tests.harness.pilots import ACCEPTS_TOKENS, WAITS, set_up_family
from tests.harness.processes import wait_for
from tests.throttling.conftest import rule, serve
from tests.throttling.test_policies import admin_form

pytestmark = pytest.mark.condor


@pytest.fixture(scope="module")
def pilot_pool():
    with CondorPool(ACCEPTS_TOKENS) as pool:
        yield pool


@pytest.fixture
def condor(pilot_pool, settings):
    settings.PORTAL_PILOT_DIR = str(pilot_pool.work)
    yield pilot_pool
    pilot_pool.clear()


@pytest.fixture
def add_queue(db, condor):
    first_run.watch(condor.collector)
    Pool.objects.update(token=condor.token())
    usual = {"pool": Pool.objects.get(), "mode": "active", "schedd": AP1, "max_workers": 10}
    usual |= {
        "demand": "keep-waiting",
        "template": SubmitTemplate.objects.create(name="t", text=WAITS),
        "pilot_args": "0",
    }
    return lambda **fields: Queue.objects.create(name="q", **usual | fields)


def worker_tags(condor):
    return [ad["PortalWorker"] for ad in condor.queue("PortalWorker")]


def test_an_idle_job_gets_a_pilot_of_its_size_that_runs_it_and_exits(condor, add_queue):
    queue = add_queue(
        demand="follow-jobs",
        job_constraint="WantPilot",
        **{"cores": 8, "memory_mb": 16_000, "unified": True},
        template=SubmitTemplate.objects.get(name="local-pilot"),
        pilot_args="8",
    )
    queue.template.text = queue.template.text.replace(
        "/etc/condor/condor_config", str(condor.config)
    )
    queue.template.save()
    size = "request_cpus = 2", "request_memory = 3000", "request_disk = 2048"
    job = condor.submit(
        "arguments = 1", *size, "My.WantPilot = true", 'requirements = TARGET.PilotQueue == "q"'
    )

    def pilot_has_ended():
        cycle.run_cycle(queue.pool)
        return Worker.objects.exclude(ended_at=None).exists() or time.sleep(1)

    wait_for(pilot_has_ended, "the pilot to end", seconds=180)
    worker = Worker.objects.get()
    assert (worker.state, worker.resource_type, worker.account) == (
        "finished",
        "MCORE",
        condor.directory.owner(),
    )
    [pilot] = condor.history(
        "RequestCpus", "RequestMemory", "RequestDisk", where=f"ClusterId == {worker.cluster}"
    )
    assert pilot == {"RequestCpus": 2, "RequestMemory": 3000, "RequestDisk": 2048}
    [payload] = condor.history("ExitCode", "LastRemoteHost", where=f"ClusterId == {job}")
    assert (payload["ExitCode"], f"@pilot_{worker.pk}@" in payload["LastRemoteHost"]) == (0, True)


def test_refusals_trip_a_rule_and_the_queue_recovers(condor, add_queue):
    queue = add_queue(max_waiting=3, pilot_args="1")
    serve([queue], rule("missed", "queue", 2, 5))
    for _ in range(2):
        cycle.run_cycle(queue.pool)
    assert Counter(Worker.objects.values_list("state", flat=True)) == {"missed": 3}
    assert "Submit requirement Open" in Worker.objects.first().message
    assert "q missed 3 in 5 min, limit 2" in str(queue.decisions.first())

    Queue.objects.update(pilot_args="0")
    Worker.objects.update(missed_time=F("missed_time") - 300)
    cycle.run_cycle(queue.pool)
    assert len(worker_tags(condor)) == 1  # it probes before it ramps up
    assert queue.episodes.get().ended_at


def test_workers_go_through_two_schedds_and_an_operator_removes_them(
    condor, add_queue, operator, api
):
    queue = add_queue(max_waiting=2, job_constraint="true")
    cycle.run_cycle(queue.pool)
    Queue.objects.update(max_waiting=3, schedd_weights={AP1: 0, AP2: 1})
    cycle.run_cycle(queue.pool)
    assert (len(condor.queue()), len(condor.queue(schedd=AP2))) == (2, 1)
    assert (api("batch/cluster")["idlejobs"], api("batch/queue", queue="q")["queued"]) == (2, 0)

    Queue.objects.update(mode="paused")
    operator.post(f"/queues/{queue.pk}/remove-waiting/")
    cycle.run_cycle(queue.pool)
    wait_for(lambda: not condor.queue() + condor.queue(schedd=AP2), "the pilots to leave")
    assert set(Worker.objects.values_list("message", flat=True)) == {"Removed by operator."}


def test_a_rule_edited_in_the_admin_changes_the_next_cycle_and_held_workers_go(
    condor, add_queue, operator
):
    queue = add_queue(held_timeout_minutes=0)
    policy = serve([queue], rule("both", "workers", 2))
    cycle.run_cycle(queue.pool)
    assert len(worker_tags(condor)) == 2
    operator.post(f"/admin/throttling/policy/{policy.pk}/change/", admin_form(policy, limit=5))
    cycle.run_cycle(queue.pool)
    assert len(worker_tags(condor)) == 5

    Queue.objects.update(mode="paused")
    condor.run("condor_hold", "-all")
    cycle.run_cycle(queue.pool)
    wait_for(lambda: not worker_tags(condor), "their removal")
    assert Worker.objects.filter(state="missed").count() == 5


RUN_CYCLE = "shell", "--verbosity=0", "--command"
AT_ONCE = """
import threading
from throttling.provisioning import cycle
threads = [threading.Thread(target=cycle.run) for _ in range(3)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
"""


@pytest.mark.services
@pytest.mark.slow
@pytest.mark.parametrize("kind", ["portal", "production"])
def test_a_family_limit_holds_across_two_queues_and_concurrent_cycles(condor, request, kind):
    portal = request.getfixturevalue(kind)
    set_up_family(portal, condor, family_limit=12)
    processes = [portal.start(*RUN_CYCLE, AT_ONCE) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(set(worker_tags(condor))) == len(worker_tags(condor)) == 12
    assert portal.python("print([q.workers.count() for q in Queue.objects.all()])") == "[6, 6]\n"


# Dies after the schedd has taken the third job, before that is written down.
DIES = """
import itertools, os
from pools.condor import Reader
from throttling.provisioning import cycle
calls, call = itertools.count(), Reader.call
Reader.call = lambda *a: (result := call(*a), next(calls) == 3 and os.kill(os.getpid(), 9))[0]
cycle.run()
"""
AGE = "Worker.objects.update(created_at=models.F('created_at') - timezone.timedelta(minutes=5))"


def test_a_kill_between_recording_and_confirming_leaves_exactly_the_intended_jobs(condor, portal):
    set_up_family(portal, condor, family_limit=6)
    assert portal.start(*RUN_CYCLE, DIES).wait() == -signal.SIGKILL
    count = "print(*(Worker.objects.filter(state=s).count() for s in ('pending', 'submitted')))"
    assert (portal.python(count), len(worker_tags(condor))) == ("4 2\n", 3)
    portal.run("poll")
    assert (portal.python(count), len(worker_tags(condor))) == ("3 3\n", 3)
    portal.python(f"from django.db import models; from django.utils import timezone; {AGE}")
    portal.run("poll")
    portal.run("poll")
    assert (portal.python(count), len(set(worker_tags(condor))), len(worker_tags(condor))) == (
        "0 6\n",
        6,
        6,
    )


STATES = "print(*Worker.objects.order_by('pk').values_list('state', flat=True))"
AS_OPERATOR = """
from django.test import Client
client = Client(headers={{"host": "localhost"}})
client.force_login(User.objects.get_or_create(username="o", is_superuser=True)[0],
                   "django.contrib.auth.backends.ModelBackend")
assert client.post({!r}, {!r}).status_code == 302
"""
RESUME = AS_OPERATOR.format("/submission/", {"submitting": "on"})


def test_a_restore_under_running_pilots_passes_no_limit(condor, portal, tmp_path):
    set_up_family(portal, condor, family_limit=50)
    (condor.work / "sleep.sh").write_text("#!/bin/sh\nexec sleep 600\n")
    (condor.work / "sleep.sh").chmod(0o755)
    portal.python(
        "Queue.objects.filter(name='f/b').delete(); Queue.objects.update(max_workers=5);"
        "SubmitTemplate.objects.filter(name='t').update(text='executable = sleep.sh')"
    )
    portal.run("backup", "saved")
    portal.run("poll")
    wait_for(lambda: len(condor.queue(where="JobStatus == 2")) == 5, "the pilots to start")
    pilots = set(worker_tags(condor))

    portal.environment["PORTAL_DATA_DIR"] = str(tmp_path / "restored")
    assert "Submission is off" in portal.run("restore", "saved")
    assert portal.python("print(Switch.get())") == "Submission is off\n"
    portal.python(
        f"{RESUME}\nfrom throttling.provisioning import cycle; cycle.run()"
    )  # before any poll
    portal.run("poll")
    assert sorted(worker_tags(condor)) == sorted(pilots)
    assert "stray pilots" in portal.python("print(Problem.objects.get().evidence)")

    adopt = AS_OPERATOR.format("/queues/1/strays/adopt/", {})
    assert portal.python(adopt + STATES).split() == ["running"] * 5
    condor.run("condor_rm", "-constraint", f'PortalWorker == "{min(pilots)}"')
    wait_for(lambda: len(worker_tags(condor)) == 4, "one pilot to leave")
    portal.run("poll")
    assert (len(worker_tags(condor)), len(pilots | set(worker_tags(condor)))) == (5, 6)


def test_a_database_that_gives_out_the_same_ids_again_repeats_no_tag(condor, add_queue, operator):
    queue = add_queue(max_workers=2)
    with transaction.atomic():
        cycle.run_cycle(queue.pool)
        transaction.set_rollback(True)
    strays = set(worker_tags(condor))
    cycle.run_cycle(queue.pool)
    assert operator.post(f"/api/v1/queues/{queue.pk}/strays/remove/").json() == {"pilots": 2}
    cycle.run_cycle(queue.pool)
    wait_for(lambda: not worker_tags(condor), "their removal")
    cycle.run_cycle(queue.pool)
    assert (len(worker_tags(condor)), strays & set(worker_tags(condor))) == (2, set())


FIRST_SCHEMA = """
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
apps = MigrationExecutor(connection).migrate([("queues", "0001_initial")]).apps
new = lambda model, **fields: apps.get_model(model).objects.create(**fields)
new("queues.Switch", pk=1, portal_id="abc")
pool = new("pools.Pool", name="p", collector={collector!r}, token={token!r})
schedd = new("pools.Schedd", pool=pool, name={schedd!r}, listed_at=timezone.now())
queue = new(
    "queues.Queue", name="q", pool=pool, schedd=schedd.name, mode="active", demand="keep-waiting",
    site=new("queues.Site", name="q"), family=new("queues.SiteFamily", name="q"),
    template=new("queues.SubmitTemplate", name="t", text={template!r}),
    max_workers=3, pilot_args="0", held_timeout_minutes=0,
)
for cluster in {clusters}:
    new("queues.Worker", queue=queue, schedd=schedd, account={account!r}, cluster=cluster,
        state="submitted" if cluster else "pending")
"""


@pytest.mark.services
@pytest.mark.slow
@pytest.mark.parametrize("kind", ["portal", "production"])
def test_pilots_with_short_tags_are_still_tracked_after_an_upgrade(condor, request, kind):
    portal = request.getfixturevalue(kind)
    portal.environment["PORTAL_PILOT_DIR"] = str(condor.work)
    first, held, _ = (condor.submit(NEVER_MATCHES, f'My.PortalWorker = "abc/{n}"') for n in "123")
    pool = {"collector": condor.collector, "token": condor.token(), "schedd": AP1}
    workers = {"clusters": [first, held, None], "account": condor.directory.owner()}
    portal.python(FIRST_SCHEMA.format(template=WAITS, **pool, **workers))
    condor.run("condor_hold", str(held))
    portal.run("poll")
    assert portal.python(STATES).split() == ["submitted", "missed", "submitted", "submitted"]
    condor.wait_until_gone(held)
    assert [tag[:5] for tag in sorted(worker_tags(condor))] == ["abc/1", "abc/3", "abc/4"]
