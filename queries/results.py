"""What a result holds, and what it lacks. The page, the API, the command and actions share this."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.core.exceptions import ValidationError
from django.template.defaultfilters import pluralize

from pools.models import Pool
from pools.values import moment, seconds
from queries.models import Over, Query, Result
from queries.tally import MAX_BYTES, MAX_ROWS, Row
from web.templatetags.web import clock


class FoundJobs(NamedTuple):
    pool: Pool
    jobs: list[tuple[str, int, int, str]]  # the schedd's name, cluster, proc and GlobalJobId
    cut: bool  # other jobs may meet the constraint too
    notices: list[str]
    constraint: str
    found_at: datetime


def find(result_id: str | UUID) -> Result | None:
    try:
        return Result.objects.current().select_related("pool").filter(pk=result_id).first()
    except ValidationError:  # it is no UUID
        return None


def jobs_of(result_id: str | UUID) -> FoundJobs:
    result = find(result_id)
    if result is None:
        raise ValidationError("This query's result has expired. Run the query again.")
    if not result.lists_queued_jobs:
        raise ValidationError("This query's result is not a list of queued jobs.")
    if result.state == "waiting":
        raise ValidationError("This query is still running.")
    lacking = gaps(result)
    if result.ended_at is None or result.state == "failed":
        raise ValidationError(lacking)
    jobs = [tuple(key) for key, _ in result.rows]
    return FoundJobs(result.pool, jobs, bool(lacking), lacking, str(result), result.ended_at)


def columns(query: Query) -> list[str]:
    if query.group_by:
        return [*query.group_by, f"{query.noun}s"]
    return [*(["slot"] if query.over == Over.SLOTS else ["schedd", "job_id"]), *query.attributes]


def cells(query: Query, row: Row) -> list[Any]:
    """One for each of `columns`."""
    if query.group_by:
        return [*row.values, *row.key]
    if query.over == Over.SLOTS:
        return [row.key[0], *row.values]
    return [row.key[0], f"{row.key[1]}.{row.key[2]}", *row.values]


def records(query: Query, rows: list[Row]) -> list[dict[str, Any]]:
    names = columns(query)
    return [dict(zip(names, cells(query, row), strict=True)) for row in rows]


def sorted_rows(result: Result, sort: str = "") -> list[Row]:
    """`sort` is a column, after a minus sign to descend. Rows without a value come last."""
    rows, name, names = [Row(*row) for row in result.rows], sort.removeprefix("-"), columns(result)
    if not sort:
        return rows
    if name not in names:
        raise ValidationError({"sort": f"Sort by one of {', '.join(names)}."})
    at = names.index(name)

    def order(row: Row) -> tuple[bool, Any]:
        if name == "job_id":
            return False, row.key[1:3]
        value = cells(result, row)[at]
        return (False, value) if isinstance(value, int | float) else (True, str(value).casefold())

    known = [row for row in rows if cells(result, row)[at] is not None]
    unknown = [row for row in rows if cells(result, row)[at] is None]
    return sorted(known, key=order, reverse=sort.startswith("-")) + unknown


def gaps(result: Result) -> list[str]:
    """Every reason why ads that meet the constraint may be missing. None means that it is whole."""
    if result.state == "waiting":
        return []
    if result.ended_at is None:
        if result.started_at:
            return ["The query was interrupted, perhaps by a restart. Run it again."]
        return ["No worker took the query up. Is the portal's polling running?"]
    if not result.daemons:
        return ["The portal knows no schedd of this pool yet."]
    return [*_gaps_by_daemon(result), *_gaps_by_limit(result)]


def _gaps_by_daemon(result: Result) -> Iterator[str]:
    for daemon in result.daemons:
        name, read = daemon["name"], f"{daemon['read']:,} {result.noun}{pluralize(daemon['read'])}"
        if daemon["state"] == "failed":
            what = f"gave only {read}" if daemon["read"] else "gave no result"
            yield f"{name} {what}. {daemon['error']}"
        elif daemon["state"] == "out of time":
            yield f"{name} had given {read} at the time limit of {result.time_limit_seconds} s."
        if (since := daemon["reaches_back_to"]) is not None:
            reach = f", back to {clock(oldest)}" if (oldest := moment(seconds(since))) else ""
            yield f"{name} gives only the newest {daemon['total']:,} jobs of its history{reach}."


def _gaps_by_limit(result: Result) -> Iterator[str]:
    nouns = f"{result.noun}s"
    if result.is_full:
        limit = f"The result was cut at its limit of {MAX_ROWS:,} rows or {MAX_BYTES // 2**20} MB."
        if result.group_by:
            yield f"{limit} These groups are counted in full, but larger ones may be missing."
        else:
            yield (
                f"{limit} It holds {len(result.rows):,} of the {result.matches:,} {nouns} that "
                "match, and sorting and export cover only those. Narrow the constraint, or group."
            )
    if count := result.undecided:
        yield (
            f"{count:,} {result.noun}{pluralize(count, ' was,s were')} left out. There the "
            "constraint leads to a secret, or to an expression that the portal does not evaluate."
        )
