from typing import Any

from celery import shared_task

from pools.models import Pool
from queries import running
from queries.models import Result
from web import background


def start_query(pool: Pool, terms: dict[str, Any], user_id: int | None) -> Result:
    result = running.admit(pool, terms, user_id)
    background.start(run_query.s(str(result.pk)))
    return result


@shared_task
def run_query(result_id: str) -> None:
    running.run(result_id)
