"""What a policy would have done, which must be what the live decision says at each moment."""

from dataclasses import asdict
from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from queues.models import ComputeElement, Queue, Site, SiteFamily, Worker
from queues.workers.tracking import entering
from tests.throttling.conftest import rule, serve
from throttling.board import Board
from throttling.models import Policy
from throttling.replay import report
from throttling.rules import evaluation

MINUTE = timedelta(minutes=1)
SPAN = 20  # minutes

rules = st.builds(
    evaluation.Rule,
    st.sampled_from(evaluation.ENDINGS),
    st.sampled_from(evaluation.WINDOW_LEVELS),
    st.integers(0, 1),
    st.integers(1, 12),
    st.booleans(),
) | st.builds(
    evaluation.Rule,
    st.sampled_from(list(evaluation.COUNTED)),
    st.sampled_from(evaluation.FAMILY_LEVELS),
    st.integers(0, 3),
)
seconds = st.integers(0, 10).map(lambda n: 30 * n) | st.integers(0, 300)
lives = st.tuples(
    st.sampled_from("abc"),
    st.sampled_from(["ce1", "ce2"]),
    st.sampled_from(["missed", "failed", "finished"]),
    st.integers(1, 2),
    st.integers(0, 2 * SPAN).map(lambda n: 30 * n),
    seconds,
    seconds,
)


def store_as_of(moment, now, lived, queues):
    """The workers as a cycle at that moment would have found them."""
    Worker.objects.all().delete()
    rows = []
    for name, ce, fate, factor, ago, waits, runs in lived:
        submitted = now - timedelta(seconds=ago)
        started = submitted + timedelta(seconds=waits)
        ended = started + timedelta(seconds=runs)
        has_started = fate != "missed" and started <= moment
        state = fate if ended <= moment else "running" if has_started else "submitted"
        times = {"submitted_at": submitted, "started_at": started if has_started else None}
        if submitted <= moment:
            fields = {"ce": ce, "core_factor": factor, **times, **entering(state, ended)}
            rows.append(Worker(queue=queues[name], **fields))
    Worker.objects.bulk_create(rows)


@pytest.fixture
def queues(db):
    site, family = Site.objects.create(name="s"), SiteFamily.objects.create(name="f")
    ce1, ce2 = (ComputeElement.objects.create(name=name) for name in ("ce1", "ce2"))
    a = Queue.objects.create(name="a", site=site, family=family)
    b = Queue.objects.create(name="b", family=family)
    for queue, ce in ((a, ce1), (a, ce2), (b, ce2)):
        queue.links.create(ce=ce)
    return {"a": a, "b": b, "c": Queue.objects.create(name="c", site=site)}


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["OR", "AND"]),
    st.lists(rules, min_size=1, max_size=3),
    st.lists(lives, min_size=12, max_size=30),
    st.lists(st.integers(0, SPAN), min_size=3, max_size=3, unique=True),
)
def test_a_replay_agrees_with_the_live_decision(queues, logic, some_rules, lived, minutes_ago):
    now = timezone.now().replace(microsecond=0)
    content = {"logic": logic, "rules": list(map(asdict, some_rules)), "queues": list(queues)}
    store_as_of(now, now, lived, queues)
    replayed = report.replay(content, now).queues
    for moment in (now - ago * MINUTE for ago in minutes_ago):
        store_as_of(moment, now, lived, queues)
        board = Board(moment, longest_window=SPAN)
        for row in replayed:
            live = board.standing(row.queue, evaluation.Policy.of(content)).decision
            assert [
                any(p.started_at <= moment < (p.ended_at or now + MINUTE) for p in kind.periods)
                for kind in (row.replayed, row.skipping)
            ] == [live.throttled, bool(live.skipped_ces) and not live.throttled]


@pytest.fixture
def past(queues):
    """Two misses at ce2 a day ago, and ten minutes for which b really was throttled."""
    then = timezone.now() - timedelta(days=1)
    for _ in range(2):
        queues["a"].workers.create(ce="ce2", **entering("missed", then))
    queues["b"].episodes.create(started_at=then, ended_at=then + 10 * MINUTE, reason="older rule")
    return {"name": "p", "rules": [rule("missed", "ce", 1, 30)], "queues": ["a", "b"]}


def test_the_api_replays_a_policy_beside_what_happened_and_saves_nothing(past, viewer):
    answer = viewer.post("/api/v1/policies/replay/", past, content_type="application/json").json()
    assert [
        (row["queue"], *(row[kind]["seconds"] for kind in ("replayed", "skipping", "actual")))
        for row in answer["queues"]
    ] == [("b", 1800, 0, 600), ("a", 0, 1800, 0)]
    [period] = answer["queues"][0]["replayed"]["periods"]
    assert period["reason"] == "ce2 over 1 missed per CE in 30 min"
    assert "ignores that the policy would itself have prevented" in answer["note"]
    assert not Policy.objects.exists()


def test_the_editor_replays_the_unsaved_form(past, queues, operator):
    url = f"/admin/throttling/policy/{serve([]).pk}/"
    assert f"{url}replay/" in operator.get(f"{url}change/").text
    form = {"logic": "OR", "queues": [queues["b"].pk], "rules-TOTAL_FORMS": 1}
    form |= {"rules-INITIAL_FORMS": 0} | {f"rules-0-{k}": v for k, v in past["rules"][0].items()}
    page = operator.post(f"{url}replay/", form).text.replace("\xa0", " ")
    assert ("30 min, once" in page, "10 min, once" in page, "ignores" in page) == (True,) * 3
    faulty = operator.post(f"{url}replay/", form | {"rules-0-window_minutes": ""})
    assert "need a window" in faulty.text


def test_a_replay_goes_back_no_further_than_workers_are_kept(past, settings):
    settings.PORTAL_KEEP_FINISHED_DAYS = 2
    done = report.replay(past | {"logic": "OR"})
    assert done.until - done.since == timedelta(days=2) - MINUTE


def test_a_replay_of_too_many_checks_is_refused(past, viewer, monkeypatch):
    monkeypatch.setattr(report, "MAX_CHECKS", 2)
    response = viewer.post("/api/v1/policies/replay/", past, content_type="application/json")
    assert (response.status_code, "That is 3 checks" in response.text) == (400, True)
