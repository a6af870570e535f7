"""Writes many rows at once. `bulk_create` is slower to prepare them than HTCondor to send them."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import repeat
from operator import is_not
from typing import Any

import orjson
from django.db import connection, models, transaction

Row = dict[str, Any]

WORTH_COPYING = 20  # rows; fewer do not repay a temporary table


def hash_id(content: str) -> int:
    return int.from_bytes(hashlib.blake2b(content.encode(), digest_size=8).digest()) >> 1


def insert(model: type[models.Model], rows: Sequence[Row]) -> None:
    upsert(model, rows, key=())


def upsert(
    model: type[models.Model],
    rows: Sequence[Row],
    key: Sequence[str],
    lasting: Sequence[str] = (),
    adding: bool = False,
) -> None:
    """Insert `rows`, or update those whose `key` exists. All have the same columns, in order.

    `lasting` names indexed columns that an update seldom changes. With `adding`, an update adds to
    the stored values.
    """
    if not rows:
        return
    quote = connection.ops.quote_name
    table, names = quote(model._meta.db_table), list(rows[0])

    def on_conflict(*untouched: str) -> str:
        updated = (quote(name) for name in names if name not in (*key, *untouched))
        change = "{0} = {1}.{0} + excluded.{0}" if adding else "{0} = excluded.{0}"
        updates = ", ".join(change.format(column, table) for column in updated)
        return f"ON CONFLICT ({', '.join(map(quote, key))}) DO UPDATE SET {updates}" if key else ""

    # A column left out is null, and a null costs the drivers more to send than a value.
    sent = {
        quote(name): _adapted(model._meta.get_field(name), values)
        for name, values in zip(names, zip(*map(dict.values, rows), strict=True), strict=True)
        if any(map(is_not, values, repeat(None)))
    }
    columns, tuples = ", ".join(sent), list(zip(*sent.values(), strict=True))

    into = f"INSERT INTO {table} ({columns})"
    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "postgresql" and len(rows) >= WORTH_COPYING:
            select = f"SELECT {columns} FROM"
            cursor.execute(f"CREATE TEMPORARY TABLE incoming AS {select} {table} LIMIT 0")
            with cursor.copy("COPY incoming FROM STDIN") as copy:
                for values in tuples:
                    copy.write_row(values)
            cursor.execute(f"{into} {select} incoming {on_conflict()}")
            cursor.execute("DROP TABLE incoming")
            return
        into += f" VALUES ({', '.join(['%s'] * len(sent))})"
        if connection.vendor == "sqlite" and lasting:
            # It rewrites the index entries of every column that is set, changed or not.
            same = " AND ".join(f"{column} IS excluded.{column}" for column in map(quote, lasting))
            cursor.executemany(f"{into} {on_conflict(*lasting)} WHERE {same}", tuples)
            if cursor.rowcount < len(rows):
                cursor.executemany(f"{into} {on_conflict()} WHERE NOT ({same})", tuples)
        else:
            cursor.executemany(f"{into} {on_conflict()}", tuples)


def _adapted(field: object, values: Sequence[Any]) -> Iterable[Any]:
    if isinstance(field, models.JSONField):
        return (None if value is None else orjson.dumps(value).decode() for value in values)
    if isinstance(field, models.DateTimeField):
        return map(cache(connection.ops.adapt_datetimefield_value), values)
    return values
