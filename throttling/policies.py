"""A policy as one document: the form of its versions, of the API and of imports."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from queues.models import Queue
from throttling.models import Assignment, Policy, PolicyVersion, Rule

Content = dict[str, Any]
RULE_FIELDS = ("counts", "level", "limit", "window_minutes", "stops_queue")


def content_of(policy: Policy) -> Content:
    return {
        "name": policy.name,
        "logic": policy.logic,
        "rules": [
            {name: getattr(rule, name) for name in RULE_FIELDS} for rule in policy.rules.all()
        ],
        "queues": sorted(assignment.queue.name for assignment in policy.assignments.all()),
    }


def validate_rules(content: Content) -> None:
    if content["logic"] not in Policy.Logic.values:
        raise ValidationError(f"The logic must be OR or AND, not “{content['logic']}”.")
    for number, rule in enumerate(content["rules"], 1):
        try:
            Rule(**rule).full_clean(exclude=["policy"])
        except ValidationError as error:
            name, messages = next(iter(error.message_dict.items()))
            raise ValidationError(f"Rule {number}, {name}: {messages[0]}") from None


@transaction.atomic
def store(policy: Policy, content: Content, user: Any, change: str) -> Policy:
    validate_rules(content)
    policy.name, policy.logic = content["name"], content["logic"]
    policy.full_clean()
    policy.save()
    policy.rules.all().delete()
    Rule.objects.bulk_create(Rule(policy=policy, **rule) for rule in content["rules"])
    assign(policy, list(Queue.objects.filter(name__in=content["queues"])), user)
    record_version(policy, user, change)
    return Policy.objects.get(pk=policy.pk)


def assign(policy: Policy, queues: list[Queue], user: Any) -> None:
    """A queue has one policy, so this may take it from another."""
    losers = list(
        Policy.objects.filter(assignments__queue__in=queues).exclude(pk=policy.pk).distinct()
    )
    policy.assignments.all().delete()
    Assignment.objects.filter(queue__in=queues).delete()
    Assignment.objects.bulk_create(Assignment(queue=queue, policy=policy) for queue in queues)
    for loser in losers:
        record_version(loser, user, "lost queues to another policy")


def record_version(policy: Policy, user: Any, change: str) -> None:
    content = content_of(Policy.objects.prefetch_related("assignments__queue").get(pk=policy.pk))
    last = policy.versions.first()
    if change == "deleted" or last is None or last.content != content:
        queue_ids = list(policy.assignments.values_list("queue", flat=True))
        policy.versions.create(content=content, queue_ids=queue_ids, change=change, made_by=user)


@transaction.atomic
def delete(policy: Policy, user: Any) -> None:
    record_version(policy, user, "deleted")
    policy.delete()


def revert(version: PolicyVersion, user: Any) -> Policy:
    """Also brings a deleted policy back."""
    policy = (
        version.policy or Policy.objects.filter(name=version.content["name"]).first() or Policy()
    )
    return store(
        policy, version.with_todays_names, user, f"reverted to {version.made_at:%Y-%m-%d %H:%M:%S}"
    )
