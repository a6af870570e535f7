import re

import pytest
from django.utils import timezone

from problems.lifecycle import find_problems
from problems.models import Kind, Problem, Severity
from problems.severity import grade
from tests.harness.forms import Form


@pytest.mark.parametrize(
    ("kind", "cores", "pool_cores", "severity"),
    [
        (Kind.STALE_COLLECTOR, None, None, Severity.CRITICAL),
        (Kind.BAD_NODE, 99, 1000, Severity.WARNING),
        (Kind.BAD_NODE, 100, 1000, Severity.CRITICAL),
        (Kind.LOW_EFFICIENCY, 99, 1000, Severity.NOTICE),
        (Kind.LOW_EFFICIENCY, 1000, 1000, Severity.WARNING),
        (Kind.HELD_SPIKE, 5000, None, Severity.WARNING),
        (Kind.HELD_SPIKE, 5000, 0, Severity.WARNING),
    ],
)
def test_a_problem_is_graded_by_its_kind_and_share_of_the_pool(kind, cores, pool_cores, severity):
    assert grade(kind, cores, pool_cores).severity == severity


def hold(fake, count, code, reason):
    for _ in range(count):
        now = int(timezone.now().timestamp())
        fake.a.submit(
            JobStatus=5, HoldReasonCode=code, HoldReason=f'"{reason}"', EnteredCurrentStatus=now
        )


def check(fake):
    fake.poll()
    fake.pool.refresh_from_db()
    find_problems(fake.pool)


def test_the_grade_follows_the_problem_and_is_in_the_api(fake, api):
    fake.add_slot("slot1@node.example", Cpus=300)
    hold(fake, 20, 34, "Too much memory")
    check(fake)
    [problem] = api("problems", severity="warning")["results"]
    assert problem["severity"] == "warning"

    hold(fake, 10, 34, "Too much memory")
    check(fake)
    assert api("problems", severity="warning")["count"] == 0
    [problem] = api("problems", severity="critical")["results"]
    assert "10\u00a0% of the pool's" in problem["severity_reason"]


def test_a_spike_links_to_the_jobs_of_its_code(fake, viewer):
    hold(fake, 20, 34, "Too much memory")
    hold(fake, 2, 13, "No input")
    check(fake)
    page = viewer.get(Problem.objects.get(kind=Kind.HELD_SPIKE).link).text
    assert "Too much memory" in page
    assert "No input" not in page


def add_problem(fake, subject, severity, **fields):
    return fake.pool.problems.create(
        kind=Kind.BAD_NODE, subject=subject, severity=severity, started_at=timezone.now(), **fields
    )


def test_the_worst_come_first_whatever_their_cores(fake, viewer):
    add_problem(fake, "node-over", Severity.CRITICAL, cores=999, ended_at=timezone.now())
    add_problem(fake, "node-mild", Severity.NOTICE, cores=500)
    add_problem(fake, "node-small", Severity.WARNING, cores=1)
    add_problem(fake, "node-large", Severity.WARNING, cores=9)
    add_problem(fake, "node-grave", Severity.CRITICAL)
    for url in "/", "/problems/":
        order = re.findall(r"node-(\w+)", viewer.get(url).text)[:5]  # charts mark them again
        assert order == ["grave", "large", "small", "mild", "over"]
    counts = re.findall(r'severity=\w+">(.*?)</a>', viewer.get("/").text)
    assert counts == ["1 critical", "2 warnings", "1 notice"]


def test_acknowledging_stays_on_the_filtered_list(fake, operator):
    problem = add_problem(fake, "node", Severity.WARNING)
    url = "/problems/?kind=bad-node&open=true"
    form = Form(operator, url, f"/problems/{problem.pk}/acknowledge/")
    assert form.submit(note="Seen").redirect_chain == [(url, 302)]
