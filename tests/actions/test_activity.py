from django.utils import timezone

from queues.models import ComputeElement, Queue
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
