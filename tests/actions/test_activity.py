from django.utils import timezone

from problems.models import Problem
from queues.models import ComputeElement, Queue, StrayPilot
from tests.actions.conftest import carry_out, preview

RULE = {"counts": "missed", "level": "ce", "limit": 10, "window_minutes": 30}


def test_it_shows_actions_pauses_rule_edits_and_switches(fake, actor, ann, operator, api):
    def send(method, path, body):
        response = getattr(operator, method)(f"/api/v1/{path}/", body, "application/json")
        assert response.status_code < 300, response.text
        return response.json()

    fake.a.submit()
    fake.poll()
    queue, ce = Queue.objects.create(name="q"), ComputeElement.objects.create(name="ce.example")
    preview(ann, "remove")  # never confirmed
    carry_out(ann, "hold", reason="=Bad <input>")
    send("post", f"queues/{queue.pk}/pause", {"hours": 4, "reason": "Disk full"})
    send("patch", f"queues/{queue.pk}", {"max_workers": 7})
    send("post", f"queues/{queue.pk}/pause", {"hours": 0})
    send("post", f"ces/{ce.pk}/pause", {"hours": 1, "reason": "Upgrade"})
    policy = send("post", "policies", {"name": "p", "rules": [RULE]})
    send("put", f"policies/{policy['id']}", {"name": "p", "rules": [RULE | {"limit": 5}]})
    send("patch", "submission", {"submitting": False, "reason": "Holiday"})

    rows = api("activity")["results"][::-1]

    assert [(r["topic"], r["by"], r["what"].partition(" until")[0], r["why"]) for r in rows] == [
        ("action", "ann", "Hold 1 job", "=Bad <input>"),
        ("pause", "operator", "Paused the queue q", "Disk full"),
        ("setting", "operator", "Edited the queue q", None),
        ("pause", "operator", "Ended the pause of the queue q", None),
        ("pause", "operator", "Paused the CE ce.example", "Upgrade"),
        ("rule", "operator", "Policy p: created", None),
        ("rule", "operator", "Policy p: changed", None),
        ("switch", "operator", "Turned submission off", "Holiday"),
    ]
    assert rows[0]["result"] == "Done: 1"
    assert rows[2]["result"].endswith("→ 7")
    assert "limit 10 in 30 min → Missed workers per CE, limit 5" in rows[6]["result"]
    assert [api("activity", topic=topic)["count"] for topic in ("action", "pause")] == [1, 3]
    assert api("activity", by="ann")["count"] == 1
    assert api("activity", to="2020-01-01")["count"] == 0
    assert "=Bad &lt;input&gt;" in operator.get("/activity/").text
    assert "'=Bad <input>" in operator.get("/activity/?format=csv").getvalue().decode()


def test_it_shows_who_asked_for_workers_and_who_cancelled_that(ann, operator, api):
    now, queue = timezone.now(), Queue.objects.create(name="q")
    request = queue.requests.create(key="k", count=3, asked_by=ann.user, open_until=now)
    request.cancelled_at, request.cancelled_by = timezone.now(), operator.user
    request.save()

    rows = api("activity", topic="request")["results"]

    assert [(row["by"], row["what"], row["result"]) for row in rows] == [
        (
            "operator",
            "Cancelled the request for 3 workers in the queue q",
            "Cancelled, with 0 made",
        ),
        ("ann", "Asked for 3 workers in the queue q", "Cancelled, with 0 made"),
    ]


def test_it_shows_what_operators_did_to_workers_and_outlasts_them(fake, operator, api):
    fake.poll()
    queue = Queue.objects.create(name="q")
    states = "running", "idle", "idle", "running"
    first, *_, last = (queue.workers.create(state=state) for state in states)
    queue.workers.filter(pk=last.pk).update(unaccounted=True)
    StrayPilot.objects.create(schedd=fake.pool.schedds.get(), cluster=1, account="a", queue=queue)
    paths = [f"queues/{queue.pk}/{n}" for n in ("remove-waiting", "write-off", "strays/remove")]
    for path in f"workers/{first.pk}/remove", *paths:
        for _ in range(2):  # the second time changes nothing
            assert operator.post(f"/api/v1/{path}/").status_code == 200
    queue.workers.all().delete()
    queue.delete()

    assert [(row["by"], row["what"]) for row in api("activity", topic="worker")["results"]] == [
        ("operator", "Asked to remove 1 stray pilot of the queue q"),
        ("operator", "Wrote off 1 unaccounted worker of the queue q"),
        ("operator", "Asked to remove 2 waiting workers of the queue q"),
        ("operator", f"Asked to remove worker {first.pk} of the queue q"),
    ]


def test_it_shows_acknowledgements_and_their_withdrawal(fake, operator, api):
    problem = Problem.objects.create(
        pool=fake.pool, kind="bad-node", subject="n1", started_at=timezone.now()
    )
    for body in {"hours": 1, "note": "Ticket 12"}, {"hours": 0}:
        operator.post(f"/api/v1/problems/{problem.pk}/acknowledge/", body)

    rows = api("activity", topic="acknowledgement", by="operator")["results"]

    assert [(row["what"].partition(" until")[0], row["why"], row["pool"]) for row in rows] == [
        ("Withdrew the acknowledgements of “Bad node: n1”", None, "test"),
        ("Acknowledged “Bad node: n1”", "Ticket 12", "test"),
    ]
