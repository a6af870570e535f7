"""Stores each distinct set of answers once."""

import hashlib
from collections.abc import Iterable
from typing import Any

import orjson
from django.db.models import TextField
from django.db.models.functions import Cast
from django.utils import timezone

from pools.bulk import upsert
from pools.condor.batches import in_batches
from pools.condor.plan import Reading
from pools.models import Answers


def hash_id(content: str) -> int:
    return int.from_bytes(hashlib.blake2b(content.encode(), digest_size=8).digest()) >> 1


def results(ids: Iterable[int]) -> dict[int, dict[str, Any]]:
    found: dict[int, dict[str, Any]] = {}
    for batch in in_batches(set(ids)):
        rows = Answers.objects.filter(pk__in=batch).values_list("pk", Cast("results", TextField()))
        found |= {pk: orjson.loads(text) for pk, text in rows}
    return found


def store_answers(readings: Iterable[Reading]) -> dict[str, int]:
    """Returns the id of each reading's answers. Call it outside a transaction: rows are shared."""
    ids = {answers: hash_id(answers) for answers in {reading.answers for reading in readings}}
    now = timezone.now()
    rows = [
        {"id": pk, "results": orjson.loads(answers), "used_at": now}
        for answers, pk in sorted(ids.items())  # in one order, so that two writers cannot deadlock
    ]
    upsert(Answers, rows, key=["id"])
    return ids
