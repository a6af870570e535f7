"""Asks the pool something in the background, so that no page waits on HTCondor."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from celery import Task
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet
from django.utils import timezone

from pools.condor import CondorError
from pools.models import Pool, Question
from web import background

MAX_WAITING_PER_USER = 5
KEPT_FOR = timedelta(hours=1)
# Anyone may ask these, and their links go into tickets and chats.
SHARED_TOPICS = ("why_idle", "is_deployed")
SHARED_FOR = timedelta(days=30)


def ask(
    pool: Pool,
    task: "Task[Any, Any]",
    user: AbstractBaseUser | AnonymousUser,
    title: str,
    subject: str = "",
) -> Question:
    """`task` gets the question's id and passes it to `answer`. Its name is the question's topic."""
    topic = topic_of(task)
    own = Question.objects.filter(asked_by=user.pk, answered_at=None).select_related("pool")
    waiting = [question for question in own if question.state == "waiting"]
    for question in waiting:
        if (question.pool, question.topic, question.subject) == (pool, topic, subject):
            return question
    question = Question(
        pool=pool, topic=topic, title=title[:255], subject=subject, asked_by_id=user.pk
    )
    if len(waiting) >= MAX_WAITING_PER_USER:
        question.answered_at = timezone.now()
        question.error = f"You have {len(waiting)} questions waiting. Ask again after those."
    question.save()
    if not question.error:
        background.start(task.s(str(question.pk)))
    return question


def topic_of(task: "Task[Any, Any]") -> str:
    return task.name.rpartition(".")[2]


def answer(question_id: str, find_out: Callable[[Question], object]) -> None:
    unanswered = Question.objects.filter(pk=question_id, answered_at=None)
    for question in unanswered.select_related("pool"):
        try:
            unanswered.update(answer=find_out(question), answered_at=timezone.now())
        except CondorError as error:
            unanswered.update(error=str(error), answered_at=timezone.now())


def open_to(user: AbstractBaseUser | AnonymousUser) -> QuerySet[Question]:
    return Question.objects.filter(Q(asked_by=user.pk) | Q(topic__in=SHARED_TOPICS))


def expire() -> None:
    now = timezone.now()
    kept = Q(topic__in=SHARED_TOPICS, asked_at__gt=now - SHARED_FOR)
    Question.objects.filter(asked_at__lt=now - KEPT_FOR).exclude(kept).delete()
