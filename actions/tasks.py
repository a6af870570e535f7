from typing import Any

from celery import shared_task

from actions import confirmation, token_rights
from actions.models import Access, Action
from actions.running.run import run
from pools import questions
from pools.models import Question
from pools.tasks import try_every_daemon
from web import background


def confirm_and_start(action: Action, user: Any, count: int | None) -> bool:
    """False if it had been confirmed already."""
    if is_first := confirmation.confirm(action, user, count):
        background.start(carry_out.s(action.pk))
    action.refresh_from_db()
    return is_first


@shared_task
def carry_out(action_id: int) -> None:
    run(action_id)


@shared_task
def test_connection_and_actions(question_id: str) -> None:
    questions.answer(question_id, _test)


def _test(question: Question) -> dict[str, Any]:
    access = Access.to(question.pool)
    is_usable = access.token and access.is_for_this_collector
    return {
        "schedds": try_every_daemon(question),
        "why_off": access.why_off,
        "rights": token_rights.find_out(access) if is_usable else None,
    }
