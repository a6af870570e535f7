"""What a poll asks of each ad, and the plain values that come back."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

# None stands for `undefined`, `error` and anything else that cannot be known.
Value = bool | int | float | str | None
Values = dict[str, Value]

# Cluster, proc and GlobalJobId. A job's owner can edit the last, so it is no key by itself.
JobKey = tuple[int, int, str]

# Job keys with a number that changes whenever the job changes status.
Index = dict[JobKey, int]


@dataclass(frozen=True)
class Survey:
    """The questions for one kind of ad."""

    attributes: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()
    expressions: dict[str, str] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        return hashlib.sha256(orjson.dumps(self, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


@dataclass(frozen=True)
class Plan:
    jobs: Survey
    slots: Survey

    @property
    def digest(self) -> str:
        return self.jobs.digest + self.slots.digest


class Reading(NamedTuple):
    """One ad's reply to a survey.

    Names are in lower case, except for what follows a prefix. An absent attribute has no entry.
    """

    values: Values
    answers: str  # the expressions' results as JSON, which many ads share
