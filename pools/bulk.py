"""Writes many rows at once. `bulk_create` is slower to prepare them than HTCondor to send them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import orjson
from django.db import connection, models, transaction

T = TypeVar("T")
Row = dict[str, Any]


def insert(model: type[models.Model], rows: Sequence[Row]) -> None:
    upsert(model, rows, key=())


def upsert(model: type[models.Model], rows: Sequence[Row], key: Sequence[str]) -> None:
    """Insert `rows`, or update those whose `key` exists. All have the same columns, in order."""
    if not rows:
        return
    quote = connection.ops.quote_name
    table, names = quote(model._meta.db_table), list(rows[0])
    columns = ", ".join(map(quote, names))
    updates = ", ".join(f"{quote(n)} = excluded.{quote(n)}" for n in names if n not in key)
    on_conflict = (
        f"ON CONFLICT ({', '.join(map(quote, key))}) DO UPDATE SET {updates}" if key else ""
    )

    tuples = [list(row.values()) for row in rows]
    for position, name in enumerate(names):
        if adapt := _adapter(model._meta.get_field(name)):
            for values in tuples:
                if values[position] is not None:
                    values[position] = adapt(values[position])

    into = f"INSERT INTO {table} ({columns})"
    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            select = f"SELECT {columns} FROM"
            cursor.execute(f"CREATE TEMPORARY TABLE incoming AS {select} {table} LIMIT 0")
            with cursor.copy("COPY incoming FROM STDIN") as copy:
                for values in tuples:
                    copy.write_row(values)
            cursor.execute(f"{into} {select} incoming {on_conflict}")
            cursor.execute("DROP TABLE incoming")
        else:
            cursor.executemany(
                f"{into} VALUES ({', '.join(['%s'] * len(names))}) {on_conflict}", tuples
            )


def _adapter(field: object) -> Callable[[Any], Any] | None:
    if isinstance(field, models.JSONField):
        return lambda value: orjson.dumps(value).decode()
    if isinstance(field, models.DateTimeField):
        return lru_cache(maxsize=None)(connection.ops.adapt_datetimefield_value)
    return None


def in_batches(ids: Sequence[T], size: int = 5_000) -> list[Sequence[T]]:
    """Short enough for SQLite's limit on parameters, and for others not to wait on its lock."""
    return [ids[start : start + size] for start in range(0, len(ids), size)]
