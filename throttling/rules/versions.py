"""Going back to a version of a policy, or to before its first."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone

from queues.models import Queue
from throttling.board import Board, Effect
from throttling.models import Assignment, Policy, PolicyVersion
from throttling.rules import policies
from web.edits.editing import edit, rehearsal
from web.templatetags.web import clock


@dataclass
class Outcome:
    policy: Policy | None  # none once it is deleted
    changed: bool = True
    notes: list[str] = field(default_factory=list)


Action = Callable[[PolicyVersion, Any], Outcome]


def preview(action: Action, version: PolicyVersion, user: Any) -> tuple[Outcome, list[Effect]]:
    """Does it and takes it back. The effects are on the queues of every policy that it touches."""
    with rehearsal():
        now = timezone.now()
        before = Board(now).standings
        outcome = action(version, user)
        own = {version.policy_id, outcome.policy and outcome.policy.pk}
        return outcome, [
            Effect(old, new)
            for old, new in zip(before, Board(now).standings, strict=True)
            if any(side.policy and side.policy.pk in own for side in (old, new))
        ]


@edit()
def revert(version: PolicyVersion, user: Any) -> Outcome:
    """A deleted policy comes back, in the place of any that has taken its name."""
    content, notes = version.with_todays_names, []
    policy = Policy.objects.filter(pk=version.policy_id or 0).first()
    if policy is None and (policy := Policy.objects.filter(name=content["name"]).first()):
        notes.append(
            f"This version's policy was deleted, so it replaces the rules and queues of today's "
            f"“{policy}”, whose own versions keep them."
        )
    if gone := len(version.queue_ids) - len(content["queues"]):
        notes.append(f"Queues of this version that have been deleted stay deleted: {gone}.")
    if policy and policies.content_of(policy) == content | {"queues": sorted(content["queues"])}:
        return Outcome(policy, changed=False)
    others = Policy.objects.filter(assignments__queue__in=version.queue_ids).distinct()
    notes += [f"It takes queues from “{other}”." for other in others if other != policy]
    change = f"reverted to {clock(version.made_at)}"
    return Outcome(policies.store(policy or Policy(), content, user, change), notes=notes)


def is_creation(version: PolicyVersion) -> bool:
    return version.policy is not None and version.policy.versions.last() == version


@edit()
def undo_creation(version: PolicyVersion, user: Any) -> Outcome:
    """Deletes the policy. The queues that its creation took go back, if it still serves them."""
    if not is_creation(version):
        raise ValidationError("This is not the first version of a policy that still exists.")
    if not user.has_perm("throttling.delete_policy"):
        raise ValidationError("You may not delete policies.")
    policy = Policy.objects.get(versions=version)
    served = set(policy.assignments.values_list("queue", flat=True))
    policies.delete(policy, user)
    notes = []
    for former, lost in _losses_to(version):
        if queues := Queue.objects.filter(pk__in=lost & served):
            Assignment.objects.bulk_create(Assignment(queue=q, policy=former) for q in queues)
            policies.record_version(former, user, "got queues back")
            notes.append(f"“{former}” gets back the queues that it lost: {len(queues)}.")
    return Outcome(None, notes=notes)


def _losses_to(version: PolicyVersion) -> list[tuple[Policy, set[int]]]:
    """A change records the policies that it takes queues from just before its own version."""
    earlier = PolicyVersion.objects.filter(pk__lt=version.pk)
    return [
        (loss.policy, set(whole.queue_ids) - set(loss.queue_ids))
        for loss in takewhile(lambda v: v.change == policies.LOST_QUEUES, earlier)
        if loss.policy and (whole := loss.policy.versions.filter(pk__lt=loss.pk).first())
    ]
