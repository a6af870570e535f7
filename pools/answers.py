"""Stores each distinct set of answers once."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Any

import orjson
from django.db.models import TextField
from django.db.models.functions import Cast
from django.utils import timezone

from pools.bulk import upsert
from pools.condor.batches import in_batches
from pools.condor.plan import Reading
from pools.models import Answers

MAX_REMEMBERED = 5_000
_remembered: dict[int, dict[str, Any]] = {}  # never out of date, since an id is a hash of content


def hash_id(content: str) -> int:
    return int.from_bytes(hashlib.blake2b(content.encode(), digest_size=8).digest()) >> 1


def results(ids: Iterable[int]) -> dict[int, dict[str, Any]]:
    """They are shared between callers. Lists come as tuples."""
    wanted = set(ids)
    found = {pk: known for pk in wanted if (known := _remembered.get(pk)) is not None}
    for batch in in_batches(wanted - found.keys()):
        rows = Answers.objects.filter(pk__in=batch).values_list("pk", Cast("results", TextField()))
        found |= {pk: parse(text) for pk, text in rows}
    if len(_remembered) > MAX_REMEMBERED:
        _remembered.clear()
    _remembered.update(islice(found.items(), MAX_REMEMBERED))
    return found


def parse(text: str) -> dict[str, Any]:
    return {
        key: _shared(*answer) if type(answer) is list else answer
        for key, answer in orjson.loads(text).items()
    }


@lru_cache(maxsize=20_000)
def _shared(*judgement: str) -> tuple[str, ...]:
    return judgement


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
