"""The stored record is true at every moment, so a crash needs no repair."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from actions.kinds import Outcome
from actions.models import Action, Target


class Result(NamedTuple):
    outcome: Outcome
    detail: str | None = None


IN_DOUBT = Result(Outcome.UNKNOWN, "The command may have been sent, and nothing was read back.")


def write(action: Action, results: Mapping[Target, Result]) -> None:
    alike = defaultdict(list)
    for target, result in results.items():
        alike[result].append(target.pk)
    with transaction.atomic():
        for result, ids in alike.items():
            Target.objects.filter(pk__in=ids).update(**result._asdict())
        action.count_outcomes()


def give_up(action: Action, daemon: str, why: str) -> None:
    """On what has not been settled at one daemon."""
    targets = action.targets.filter(daemon=daemon)
    targets.filter(outcome=Outcome.NOT_TRIED).update(detail=why)
    targets.filter(outcome=Outcome.UNKNOWN).update(detail=f"{IN_DOUBT.detail} {why}")


def expect_news(action: Action, within_seconds: int) -> None:
    deadline = timezone.now() + timedelta(seconds=within_seconds + 60)
    Action.objects.filter(pk=action.pk).update(deadline=deadline)
