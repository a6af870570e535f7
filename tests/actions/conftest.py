import classad2
import pytest
from django.contrib.auth.models import Permission

from actions.models import Access
from jobs.models import Job
from pools.condor import CondorError
from tests.conftest import signed_in
from tests.fakes import InProcessReader

ACTIONS = "/api/v1/job-actions/"
STATUS_AFTER = {"hold": 5, "release": 1, "remove": 3}


class FakeActor(InProcessReader):
    """Stands in for the child that has the action token. `hook` runs before each command."""

    def __init__(self, fake):
        self.fake, self.commands, self.immutable = fake, [], set()
        self.hook = lambda: None

    def act(self, schedd, verb, constraint, reason):
        jobs = self._matching(schedd, verb, constraint)
        for job in jobs:
            job["JobStatus"], job["EnteredCurrentStatus"] = STATUS_AFTER[verb], 2000
            job[f"{verb.capitalize()}Reason"] = classad2.quote(reason)
        return len(jobs)

    def edit(self, schedd, constraint, attribute, expression):
        jobs = self._matching(schedd, attribute, constraint)
        if attribute in self.immutable:
            raise CondorError(f"The schedd refused to change {attribute}")
        for job in jobs:
            job[attribute] = expression

    def _matching(self, location, command, constraint):
        self.commands.append(command)
        self.hook()
        schedd = self.fake.schedd(location)
        return [
            schedd.queue[f"{a['ClusterId']}.{a['ProcId']}"] for a in schedd._matching(constraint)
        ]


def turn_on(pool, token="d.e.f"):
    settings = {"enabled": True, "token": token, "collector": pool.collector}
    Access.objects.update_or_create(pool=pool, defaults=settings)


@pytest.fixture
def actor(fake, monkeypatch):
    """Turns actions on for the fake pool."""
    turn_on(fake.pool)
    actor = FakeActor(fake)
    monkeypatch.setattr(Access, "actor", lambda access: actor)
    return actor


@pytest.fixture
def ann(db):
    """A Viewer who has been given the permission."""
    client = signed_in("ann", "Viewer")
    client.user.user_permissions.add(Permission.objects.get(codename="act"))
    return client


def ask(client, action, **given):
    if not given.keys() & {"jobs", "filters", "query", "machine"}:
        given["filters"] = {"queued": True}
    body = {"action": action, "reason": "Because", **given}
    return client.post(ACTIONS, body, "application/json")


def preview(client, action, **given):
    response = ask(client, action, **given)
    assert response.status_code == 201, response.content
    return response.json()


def confirm(client, previewed, **body):
    return client.post(f"{ACTIONS}{previewed['id']}/confirm/", body, "application/json")


def carry_out(client, action, **given):
    return confirm(client, preview(client, action, **given)).json()


def targets(client, action, field="outcome"):
    rows = client.get(f"{ACTIONS}{action['id']}/targets/").json()["results"]
    return {row["job_id"] or row["daemon"]: row[field] for row in rows}


def stored(column):
    return {job.job_id: getattr(job, column) for job in Job.objects.all()}
