from typing import Any

from celery import shared_task

from pools import questions
from pools.condor import CondorError, Location, operations
from pools.models import Pool, Question
from pools.polling.readers import open_pool
from web.background import in_threads


@shared_task
def test_connection(question_id: str) -> None:
    questions.answer(question_id, try_every_daemon)


def try_every_daemon(question: Question) -> list[dict[str, Any]]:
    with open_pool(question.pool) as reader:
        schedds = reader.call(operations.schedds)
    return in_threads(lambda schedd: _try_schedd(question.pool, schedd), schedds)


def _try_schedd(pool: Pool, schedd: Location) -> dict[str, Any]:
    try:
        with open_pool(pool) as reader:
            jobs = reader.call(operations.queue_length, schedd)
    except CondorError as error:
        return {"schedd": schedd.name, "jobs": None, "error": str(error)}
    return {"schedd": schedd.name, "jobs": jobs, "error": None}
