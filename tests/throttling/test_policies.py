import time

import pytest

from queues.models import ComputeElement, Queue, Worker
from tests.throttling.conftest import rule, serve
from throttling.board import Board
from throttling.models import Policy, PolicyVersion

JSON = {"content_type": "application/json"}


@pytest.fixture
def missing(add_queue):
    queue = add_queue(mode="observe")
    Worker.objects.bulk_create(
        Worker(queue=queue, state="missed", missed_time=int(time.time())) for _ in range(3)
    )
    return queue, serve([queue], rule("missed", "queue", 5, 30))


def admin_form(policy, **changes):
    first = policy.rules.first()
    form = {
        "name": policy.name,
        "logic": "OR",
        "queues": [a.queue_id for a in policy.assignments.all()],
    }
    form |= {
        "rules-TOTAL_FORMS": 1,
        "rules-INITIAL_FORMS": 1,
        "rules-0-id": first.pk,
        "rules-0-policy": policy.pk,
    }
    fields = {
        name: getattr(first, name) or "" for name in ("counts", "level", "limit", "window_minutes")
    }
    return form | {f"rules-0-{name}": value for name, value in (fields | changes).items()}


def test_an_edit_is_previewed_recorded_and_reverted(missing, operator, api):
    queue, policy = missing
    url, form = f"/admin/throttling/policy/{policy.pk}/", admin_form(policy, limit=2)
    assert (
        "would be <strong>throttled</strong>: q missed 3 in 30 min, limit 2; clears about"
        in operator.post(url + "preview/", form).text
    )
    assert api("throttles")["results"][0]["state"] == "open"

    operator.post(url + "change/", form)
    [standing] = api("throttles", state="throttled")["results"]
    assert (
        standing["binding"]["count"],
        standing["binding"]["limit"],
        bool(standing["clears_at"]),
    ) == (3, 2, True)
    assert "throttles it" in operator.get(queue.get_absolute_url()).text
    changed, created = PolicyVersion.objects.all()
    assert changed.made_by == operator.user

    version = f"/admin/throttling/policyversion/{created.pk}/change/"
    assert "would be <strong>freed</strong>" in operator.get(version).text
    operator.post(version)
    assert api("throttles")["results"][0]["state"] == "open"


@pytest.mark.parametrize(
    "fault",
    [
        {"limit": -1},
        {"window_minutes": 0},
        {"window_minutes": None},
        {"level": "cores"},
        {"level": "pq"},
    ],
)
def test_nonsense_is_refused_by_the_admin_and_the_api(missing, operator, fault):
    _, policy = missing
    form = admin_form(
        policy, **{name: "" if value is None else value for name, value in fault.items()}
    )
    assert operator.post(f"/admin/throttling/policy/{policy.pk}/change/", form).status_code == 200
    assert (
        "text-danger" in operator.post(f"/admin/throttling/policy/{policy.pk}/preview/", form).text
    )
    content = {"name": "policy", "rules": [rule("missed", "queue", 5, 30) | fault]}
    assert operator.put(f"/api/v1/policies/{policy.pk}/", content, **JSON).status_code == 400
    assert PolicyVersion.objects.count() == 1


def test_the_api_edits_with_a_record_and_brings_back_what_was_deleted(
    missing, operator, viewer, api
):
    url = f"/api/v1/policies/{missing[1].pk}/"
    content = viewer.get(url).json() | {
        "rules": [{"counts": "running", "level": "cores", "limit": 9}]
    }
    assert viewer.put(url, content, **JSON).status_code == 403
    assert (
        viewer.post(url + "preview/", content, **JSON)
        .json()["results"][0]["after"]["reason"]
        .endswith("limit 9")
    )
    assert operator.put(url, content, **JSON).status_code == 200
    assert operator.delete(url).status_code == 204
    Queue.objects.update(name="renamed")
    versions = api("policy-versions")["results"]
    assert [(v["change"], v["made_by"]) for v in versions[:2]] == [
        ("deleted", "operator"),
        ("changed", "operator"),
    ]
    assert viewer.post(f"/api/v1/policy-versions/{versions[0]['id']}/revert/").status_code == 403
    assert operator.post(f"/api/v1/policy-versions/{versions[0]['id']}/revert/").json()[
        "queues"
    ] == ["renamed"]
    assert Policy.objects.get().rules.get().limit == 9


def test_cores_count_with_size_and_core_factor(add_queue, api):
    queue = add_queue()
    Worker.objects.bulk_create(
        Worker(queue=queue, state=s, cores=8, core_factor=2)
        for s in ("running", "idle", "finished")
    )
    serve([queue], rule("both", "cores", 40))
    [check] = api("throttles")["results"][0]["checks"]
    assert (check["count"], check["room"]) == (16, 8)


def test_a_pause_needs_an_operator_and_a_reason_and_ends(fake, add_queue, operator, viewer, api):
    queue, ce = add_queue(), ComputeElement.objects.create(name="ce")
    queue.links.create(ce=ce)
    fake.poll()
    url = f"/queues/{queue.pk}/ces/{ce.pk}/pause/"
    assert viewer.post(url, {"hours": 4, "reason": "x"}).status_code == 403
    assert "Say why" in operator.post(url, {"hours": 4}, follow=True).text
    assert "downtime" in operator.post(url, {"hours": 4, "reason": "downtime"}, follow=True).text
    assert api("throttles")["results"][0]["reason"] == "every CE is paused"
    operator.post(f"/api/v1/ces/{ce.pk}/pause/", {"hours": 0})
    assert api("throttles")["results"][0]["state"] == "open"


def test_the_board_makes_a_fixed_number_of_queries(add_queue, django_assert_num_queries):
    for number in range(12):
        queue = add_queue(f"q{number}")
        queue.links.create(ce=ComputeElement.objects.create(name=f"ce{number}"))
        serve([queue], rule("missed", "ce", 1, 5), rule("both", "cores", 5), name=f"p{number}")
    with django_assert_num_queries(24):
        assert [standing.reason for standing in Board().standings]
