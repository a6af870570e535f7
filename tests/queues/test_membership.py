"""An edit to one queue or checklist leaves the other queues' jobs known."""

import pytest

from checklists.models import Entry
from jobs.models import Job
from queues.membership import Membership
from queues.models import Queue, Switch


@pytest.fixture
def queues(fake):
    constraints = {"big": "RequestCpus > 4", "any": "true", "gpu": "RequestGPUs > 0"}
    queues = {
        name: Queue.objects.create(name=name, pool=fake.pool, job_constraint=text, order=order)
        for order, (name, text) in enumerate(constraints.items())
    }
    fake.a.submit(RequestCpus=8, RequestGPUs=1)
    fake.a.submit()
    fake.poll()
    return queues


@pytest.fixture
def idle(api):
    return lambda: [api("batch/queue", queue=name)["idlejobs"] for name in ("big", "any", "gpu")]


def test_a_job_keeps_every_queue_that_it_matches_and_counts_in_the_first(fake, queues, idle):
    membership = Membership(fake.pool)
    assert [membership.matched(job.constraints_met_id) for job in Job.objects.order_by("pk")] == [
        [queue.pk for queue in queues.values()],
        [queues["any"].pk],
    ]
    assert idle() == [1, 1, 0]


def test_a_new_order_of_queues_counts_at_once(queues, idle):
    Queue.objects.filter(name="big").update(order=9)
    assert idle() == [0, 2, 0]


def test_an_edited_constraint_leaves_only_its_own_queue_unknown(fake, queues, idle, monkeypatch):
    monkeypatch.setattr("jobs.ingest.poll.REREAD_PER_ROUND", 1)
    Queue.objects.filter(name="big").update(job_constraint="RequestCpus > 8")
    assert idle() == [None, 1, 0]
    fake.poll()
    assert idle() == [None, 2, 0]
    fake.poll()
    assert idle() == [0, 2, 0]


def test_an_edited_checklist_leaves_every_queue_known(fake, queues, idle, monkeypatch):
    monkeypatch.setattr("jobs.ingest.poll.REREAD_PER_ROUND", 1)
    Entry.objects.update(pattern="x")
    fake.poll()
    assert idle() == [1, 1, 0]


@pytest.mark.parametrize("constraint", ["true", "RequestGPUs > 0"])
def test_the_portals_pilots_are_no_queues_jobs(fake, api, viewer, constraint):
    queue = Queue.objects.create(name="q", pool=fake.pool, job_constraint=constraint, schedd="a")
    fake.add_slot("slot1@node")
    fake.a.submit(PortalWorker=f'"{Switch.get().portal_id}/1/1/ab"')
    fake.a.submit(PortalWorker=f'"{Switch.get().portal_id}/2/1/cd"', JobStatus=2)
    theirs = fake.a.submit(PortalWorker='"another-portal/1/1/ab"', RequestGPUs=1)
    fake.poll()
    report = api("batch/queue", queue="q")
    assert [report[name] for name in ("queued", "idlejobs", "runningjobs")] == [1, 1, 0]
    page = viewer.get(f"/queues/{queue.pk}/jobs/")
    assert [job.job_id for job in page.context["page"]] == [theirs]
    assert api("batch/cluster")["idlejobs"] == 2
