"""A result's rows as text: for a page, each with the link that leads on from it, and for CSV."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.urls import reverse

from jobs.models import Job
from pools.condor import querying
from queries.models import Over, Result
from queries.results import cells
from queries.tally import Row
from queries.validators import validate_constraint


class Line(NamedTuple):
    key: list[Any]
    values: list[str | None]
    url: str | None


def lines(result: Result, rows: Sequence[Row]) -> list[Line]:
    if result.group_by:
        urls = [_members(result, row.values) for row in rows]
    elif result.over == Over.SLOTS:
        urls = [_machine(result, row.key[1]) for row in rows]
    else:
        urls = _stored_jobs(result, rows)
    return [
        Line(row.key, list(map(_text, row.values)), url)
        for row, url in zip(rows, urls, strict=True)
    ]


def csv_rows(result: Result, rows: Sequence[Row]) -> Iterator[list[Any]]:
    for row in rows:
        yield [v if type(v) in (int, float) else _text(v) for v in cells(result, row)]


def _text(value: querying.Cell) -> str | None:
    """Anything but a string is written as in a ClassAd."""
    if isinstance(value, list):
        return "{" + ", ".join("undefined" if v is None else _literal(v) for v in value) + "}"
    return value if value is None or isinstance(value, str) else _literal(value)


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _stored_jobs(result: Result, rows: Sequence[Row]) -> list[str | None]:
    """A job that no poll has stored has no page."""
    jobs = Job.objects.filter(schedd__pool=result.pool).among([(*row.key[1:3],) for row in rows])
    ids = {(schedd, *key): pk for *key, schedd, pk in jobs.keyed("schedd__name", "pk")}
    return [reverse("job", args=[pk]) if (pk := ids.get(tuple(row.key))) else None for row in rows]


def _machine(result: Result, host: str) -> str | None:
    if not host or "/" in host:
        return None
    return reverse("machine", args=[host], query={"pool": result.pool.name})


def _members(result: Result, values: list[querying.Cell]) -> str | None:
    """The query for the ads of one group, where a constraint can say which those are."""
    tests = [f"({result.constraint})"] if result.constraint else []
    for name, value in zip(result.group_by, values, strict=True):
        if isinstance(value, list) or str(value).startswith(("[ ", querying.MASK)):
            return None
        undefined = f"(isUndefined({name}) || isError({name}))"
        tests.append(undefined if value is None else f"{name} =?= {_literal(value)}")
    constraint = " && ".join(tests)
    try:
        validate_constraint(constraint)
    except ValidationError:
        return None
    terms = {"constraint": constraint, "attributes": " ".join(result.attributes or result.group_by)}
    return reverse("query", query={"pool": result.pool.name, "over": result.over, **terms})
