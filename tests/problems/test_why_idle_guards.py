"""Asking why a job is idle tells no secret, and adds no load to a schedd that is in trouble."""

import pytest

from pools.condor import NoAnswerError, matching
from pools.models import Schedd
from tests.problems.test_why_idle import why_idle

IDLE = {"JobBatchName": '"w"', "Requirements": True}


@pytest.mark.parametrize("probe", ["TARGET.Arguments", 'TARGET[strcat("Argu", "ments")]'])
def test_a_slot_cannot_test_a_guess_at_a_jobs_secret(fake, viewer, probe):
    fake.a.submit(**IDLE, Arguments='"--password hunter2"')
    answers = []
    for guess in "hunter2", "hunter3":
        fake.slot_ads.clear()
        fake.add_slot("slot1@a", Requirements=f'regexp("{guess}", {probe})')
        fake.poll()
        answers.append(why_idle(viewer, workflow="w"))
    assert answers[0] == answers[1]
    assert (answers[0]["verdict"], answers[0]["unsure"]) == ("unknown", 1)


def test_a_job_cannot_test_a_guess_at_a_slots_secret(fake, viewer):
    fake.add_slot("slot1@a", Requirements=True, Url='"https://x/?token=hunter2"')
    for guess in "hunter2", "hunter3":
        fake.a.submit(**IDLE | {"Requirements": f'regexp("{guess}", TARGET.Url)'})
    fake.poll()
    kinds = why_idle(viewer, workflow="w")["kinds"]
    assert [(kind["matching"], kind["unsure"]) for kind in kinds] == [(0, 1), (0, 1)]


@pytest.fixture
def troubled(fake):
    """One of two schedds that each have an idle job."""
    other = fake.add_schedd("b.example")
    for schedd in fake.a, other:
        schedd.submit(**IDLE)
    fake.add_slot("slot1@a", Requirements=True)
    fake.poll()
    return other


def timeouts():
    return dict(Schedd.objects.values_list("name", "timeouts"))


def test_time_outs_count_and_a_schedd_is_then_left_alone(troubled, viewer):
    asked = []

    def hang(jobs, attributes):
        asked.append(jobs)
        raise NoAnswerError("No answer.")

    troubled.queued = hang
    answer = [why_idle(viewer, workflow="w") for _ in range(3)][-1]
    assert (len(asked), timeouts()) == (2, {"a.example": 0, "b.example": 2})
    assert (answer["jobs"], answer["untried_jobs"]) == (1, 1)
    assert "b.example: 2 queries in a row have timed out" in answer["errors"][0]


@pytest.mark.parametrize(("last_step", "blamed"), [("b.example", 1), (None, 0)])
def test_a_child_that_runs_out_of_time_counts_against_the_schedd_that_it_awaited(
    fake, troubled, viewer, last_step, blamed
):
    def stream(operation, *arguments):
        assert operation is matching.analyse_jobs
        for step in operation(fake, *arguments):
            yield step
            if (step and step.name) == last_step:
                raise NoAnswerError("No complete answer.")

    fake.stream = stream
    assert "No complete answer" in viewer.post("/api/v1/why-idle/", {"workflow": "w"}).text
    assert timeouts() == {"a.example": 0, "b.example": blamed}
