"""A preview promises nothing that the action would not do, or could not read back."""

import time
from datetime import timedelta

import pytest
from django.utils import timezone

from pools.models import Schedd
from tests.actions.conftest import ask, carry_out, preview, targets


def test_a_job_that_has_moved_on_since_the_query_is_left_out(fake, actor, ann):
    still_held, released = (fake.a.submit(JobStatus=5, EnteredCurrentStatus=1000) for _ in "12")
    fake.poll()
    asked = {"constraint": "JobStatus == 5"}
    result = ann.post("/api/v1/queries/", asked, "application/json").json()["id"]
    running = {"JobStatus": 2, "EnteredCurrentStatus": int(time.time()) + 60}

    fake.a.queue[released] |= running
    fake.poll()
    removal = preview(ann, "remove", query=result)
    assert list(targets(ann, removal)) == [still_held]
    cause = "whose status has changed since the query ran"
    assert removal["left_out"] == [{"cause": cause, "jobs": 1}]

    fake.a.queue[still_held] |= running
    fake.poll()
    assert "Run it again" in ask(ann, "remove", query=result).text


def test_the_jobs_of_a_schedd_that_is_being_left_alone_are_left_out(fake, actor, ann):
    fake.a.submit()
    fake.poll()
    Schedd.objects.update(timeouts=2, backed_off_until=timezone.now() + timedelta(minutes=1))
    assert "1 on a.example, which is being left alone" in ask(ann, "hold").text


@pytest.mark.parametrize("reason", ['Its "token": "x" is bad', "Bearer token expired", "a\nb"])
def test_an_action_is_read_back_although_its_reason_is_masked(fake, actor, ann, reason):
    fake.a.submit()
    fake.poll()
    assert carry_out(ann, "hold", reason=reason)["outcomes"] == {"done": 1}


@pytest.mark.parametrize("reason", ['Its "token": "x is bad', "It lacks --password"])
def test_a_reason_that_would_have_the_signature_masked_is_refused(fake, actor, ann, reason):
    fake.a.submit()
    fake.poll()
    assert "Word it differently" in ask(ann, "hold", reason=reason).json()["reason"][0]
    page = ann.post("/actions/new/?filters=queued%3Dtrue", {"kind": "hold", "reason": reason})
    assert "Word it differently" in page.text
