"""The kinds of record that the activity page shows, and how each reads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

from django.apps import apps
from django.db import models
from django.db.models import F, OuterRef, Q, Subquery, Value
from django.db.models.functions import Coalesce, TruncSecond
from django.template.defaultfilters import pluralize
from django.urls import reverse

from actions.models import Action, PoolSwitch
from problems.models import Acknowledgement
from queues.models import ComputeElement, Intervention, Queue, Switch, WorkerRequest
from throttling.models import PolicyVersion, Rule
from web.edits.differences import differences, in_words
from web.edits.versions import content_at
from web.edits.wholes import PARTS

APPS = ("queues", "throttling", "checklists", "problems")  # whose settings every role may read
MAX_DIFFERENCES = 8
_LONG_AGO = Value(datetime(1971, 1, 1, tzinfo=UTC))


class Topic(models.TextChoices):
    ACTION = "action", "Actions on jobs and machines"
    REQUEST = "request", "Requests for workers"
    WORKER = "worker", "Removals of workers"
    ACKNOWLEDGEMENT = "acknowledgement", "Acknowledged problems"
    PAUSE = "pause", "Pauses"
    RULE = "rule", "Throttle rules"
    SWITCH = "switch", "Switches"
    SETTING = "setting", "Other settings"


@dataclass(frozen=True)
class Entry:
    at: datetime
    by: str | None  # none for a command, and for a user who has been deleted
    topic: str
    what: str
    why: str | None
    result: list[str]
    link: str | None = None
    pool: str | None = None


@dataclass(frozen=True)
class Source:
    topic: Topic
    rows: "models.QuerySet[Any]"
    time_field: str
    user_field: str
    describe: Callable[[Any], dict[str, Any]]  # the rest of an `Entry`


def sources() -> Iterator[Source]:
    confirmed = Action.objects.exclude(confirmed_at=None)
    yield Source(Topic.ACTION, confirmed, "confirmed_at", "by", _action)
    requests = WorkerRequest.objects.select_related("queue")
    yield Source(Topic.REQUEST, requests, "asked_at", "asked_by__username", _request)
    cancelled = requests.exclude(cancelled_at=None)
    yield Source(Topic.REQUEST, cancelled, "cancelled_at", "cancelled_by__username", _cancellation)
    yield Source(Topic.WORKER, Intervention.objects.all(), "at", "by", _intervention)
    notes = Acknowledgement.objects.select_related("problem__pool")
    yield Source(Topic.ACKNOWLEDGEMENT, notes, "at", "by__username", _acknowledgement)
    yield Source(Topic.SWITCH, PoolSwitch.objects.all(), "at", "by", _pool_switch)
    yield Source(Topic.RULE, PolicyVersion.objects.all(), "made_at", "made_by__username", _policy)
    parts = {each.model for each in PARTS.values()}  # a version of their whole shows them
    for app in APPS:
        for model in apps.get_app_config(app).get_models():
            if hasattr(model, "history") and model not in parts:
                yield from _of_versions(model)


def _of_versions(model: Any) -> Iterator[Source]:
    """Each version is under one topic: the first that it has."""

    def source(topic: Topic, which: Q, describe: Callable[[Any], dict[str, Any]]) -> Source:
        return Source(
            topic, versions.filter(which), "history_date", "history_user__username", describe
        )

    # What the portal comes with is nobody's doing.
    versions, rest = model.history.exclude(history_type="+", history_user=None), Q()
    earlier = model.history.filter(id=OuterRef("id"), history_id__lt=OuterRef("history_id"))
    earlier = earlier.order_by("-history_id")
    if model is Switch:
        yield source(Topic.SWITCH, Q(history_type="~"), _submission)
        return
    if model in (Queue, ComputeElement):
        was = Subquery(earlier.values("paused_until")[:1])
        versions = versions.alias(end=_to_the_second("paused_until"), old_end=_to_the_second(was))
        yield source(Topic.PAUSE, ~Q(end=F("old_end")), _pause)
        rest = Q(end=F("old_end"))
    if model is Queue:
        versions = versions.alias(old_mode=Coalesce(Subquery(earlier.values("mode")[:1]), "mode"))
        yield source(Topic.SWITCH, rest & ~Q(mode=F("old_mode")), _edit)
        rest &= Q(mode=F("old_mode"))
    yield source(Topic.SETTING, rest, _edit)


def _to_the_second(time: Any) -> Coalesce:
    """A form drops the fractions of a time that it carries, which is no change."""
    return Coalesce(TruncSecond(time, tzinfo=UTC), _LONG_AGO)


def _action(action: Action) -> dict[str, Any]:
    counts = [f"{outcome.label}: {count:,}" for outcome, count in action.results]
    return {
        "what": action.title,
        "why": action.reason,
        "result": [*counts, *filter(None, [action.why_stopped])],
        "link": action.get_absolute_url(),
        "pool": action.pool_name,
    }


def _request(request: WorkerRequest, verb: str = "Asked for") -> dict[str, Any]:
    workers = f"{request.count:,} worker{pluralize(request.count)}"
    return {
        "what": f"{verb} {workers} in the queue {request.queue}",
        "why": None,
        "result": [f"{request.state.capitalize()}, with {request.made:,} made"],
        "link": request.queue.get_absolute_url(),
    }


def _cancellation(request: WorkerRequest) -> dict[str, Any]:
    return _request(request, "Cancelled the request for")


def _intervention(record: Intervention) -> dict[str, Any]:
    link = record.queue and record.queue.get_absolute_url()
    return {"what": record.what, "why": None, "result": [], "link": link}


def _acknowledgement(note: Acknowledgement) -> dict[str, Any]:
    problem, pool = note.problem, note.problem.pool.name
    name = f"“{problem.title}: {problem.subject}”"
    shown = {"pool": pool, "kind": problem.kind, "open": "false" if problem.ended_at else "true"}
    return {
        "what": f"Acknowledged {name} until {in_words(note.until)}"
        if note.until
        else f"Withdrew the acknowledgements of {name}",
        "why": note.note,
        "result": [],
        "link": reverse("problems", query=shown),
        "pool": pool,
    }


def _pool_switch(switch: PoolSwitch) -> dict[str, Any]:
    return {"what": switch.change, "why": switch.reason, "result": [], "pool": switch.pool_name}


def _submission(version: Any) -> dict[str, Any]:
    what = f"Turned submission {'on' if version.submitting else 'off'}"
    return {"what": what, "why": version.reason, "result": [], "link": reverse("throttling")}


def _pause(version: Any) -> dict[str, Any]:
    edit = _edit(version)
    if version.paused_until and version.paused_until > version.history_date:
        what = f"Paused {_subject(version)} until {in_words(version.paused_until)}"
        edit |= {"what": what, "why": version.pause_reason}
    else:
        edit["what"] = f"Ended the pause of {_subject(version)}"
    return edit | {"result": [line for line in edit["result"] if not line.startswith("Pause")]}


def _edit(version: Any) -> dict[str, Any]:
    model, changes = version.instance_type, []
    earlier = model.history.filter(id=version.id, history_id__lt=version.history_id)
    if version.history_type == "~" and (last := earlier.order_by("-history_id").first()):
        changes = [
            f"{each.field}: {each.old[:100]} → {each.new[:100]}"
            for each in differences(model, content_at(last), content_at(version))
        ]
    verb = {"+": "Added", "~": "Edited", "-": "Deleted"}[version.history_type]
    row = model.objects.filter(pk=version.id).first()
    return {
        "what": f"{verb} {_subject(version)}",
        "why": version.history_change_reason,
        "result": _at_most(changes),
        "link": row.get_absolute_url() if hasattr(row, "get_absolute_url") else None,
    }


def _subject(version: Any) -> str:
    noun = version.instance_type._meta.verbose_name
    return f"the {noun} {getattr(version, 'name', '')}".strip()


def _policy(version: PolicyVersion) -> dict[str, Any]:
    same = {"policy": version.policy_id, "content__name": version.content["name"]}
    if version.policy_id:
        del same["content__name"]
    last = PolicyVersion.objects.filter(pk__lt=version.pk, **same).first()
    changes = list(_policy_changes(last.content if last else {}, version.content))
    return {
        "what": f"Policy {version.content['name']}: {version.change}",
        "why": None,
        "result": _at_most(changes),
        "link": reverse("throttling"),
    }


def _policy_changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for name in ("name", "logic"):
        if old and old[name] != new[name]:
            yield f"{name.capitalize()}: {old[name]} → {new[name]}"
    removed = [rule for rule in old.get("rules", ()) if rule not in new["rules"]]
    added = [rule for rule in new["rules"] if rule not in old.get("rules", ())]
    for before, after in zip_longest(removed, added):
        yield f"Rule: {_rule(before)} → {_rule(after)}"
    before, after = set(old.get("queues", ())), set(new["queues"])
    yield from (f"Now serves {queue}" for queue in sorted(after - before))
    yield from (f"No longer serves {queue}" for queue in sorted(before - after))


def _rule(content: dict[str, Any] | None) -> str:
    if content is None:
        return "none"
    rule = Rule(**content)
    window = f" in {rule.window_minutes} min" if rule.window_minutes else ""
    return f"{rule}, limit {rule.limit:,}{window}{', stops the queue' * rule.stops_queue}"


def _at_most(changes: list[str]) -> list[str]:
    more = len(changes) - MAX_DIFFERENCES
    return [*changes[:MAX_DIFFERENCES], f"And {more:,} more"] if more > 0 else changes
