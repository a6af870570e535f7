from collections.abc import Sequence
from typing import Any

from celery import shared_task

from pools.models import Pool
from usage.importing import uploads
from usage.models import Import
from web import background


def add_uploads(pool: Pool, files: Sequence[Any], user: Any) -> list[Import]:
    kept = uploads.keep(pool, files, user.get_username())
    background.start(read_uploads.s([file.pk for file in kept]))
    return kept


@shared_task
def read_uploads(ids: list[int]) -> None:
    uploads.read(ids)
