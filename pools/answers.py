"""Stores each distinct set of answers once."""

import hashlib
from collections.abc import Iterable

import orjson
from django.utils import timezone

from pools.bulk import upsert
from pools.condor.plan import Reading
from pools.models import Answers


def hash_id(content: str) -> int:
    return int.from_bytes(hashlib.blake2b(content.encode(), digest_size=8).digest()) >> 1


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
