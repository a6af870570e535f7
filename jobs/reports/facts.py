"""The columns that a job's page lists one by one, where the job has a value for them."""

from datetime import datetime
from typing import Any, NamedTuple

from jobs.ads.formulas import Unit
from jobs.columns import COLUMNS
from jobs.filters import JobFilters
from jobs.models import Job
from web.templatetags.web import UNKNOWN, clock, duration, rate, size


class Fact(NamedTuple):
    label: str
    text: str
    filters: dict[str, Any]  # for the jobs that share it, if the list can show them


def facts(job: Job) -> list[Fact]:
    return [
        Fact(column.label, in_words(value, column.unit), _filters(job, name))
        for name, column in COLUMNS.items()
        if column.shown == "page" and (value := getattr(job, name))
    ]


def in_words(value: Any, unit: Unit) -> str:
    if value is None:
        return UNKNOWN
    if unit:
        return duration(value) if unit == "seconds" else size(value, unit)
    if isinstance(value, datetime):
        return clock(value)
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return rate(value) if isinstance(value, float) else str(value) or "none"


def _filters(job: Job, name: str) -> dict[str, Any]:
    if name not in JobFilters.base_filters:
        return {}
    # A cluster's number is unique only in its schedd.
    return {name: getattr(job, name)} | ({"schedd": job.schedd} if name == "dag_cluster" else {})
