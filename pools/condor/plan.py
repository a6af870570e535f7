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


def is_placeholder(value: str) -> bool:
    """What producers write when they have no value, and templates that were never filled in."""
    return value.strip().lower() in ("", "unknown", "undefined", "none") or "$$(" in value


def digest(definition: object) -> str:
    return hashlib.sha256(orjson.dumps(definition, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


@dataclass(frozen=True)
class Rule:
    """What a valid value is like; for a list, each of its items."""

    type: str = "any"
    allowed: tuple[str, ...] = ()  # in lower case
    pattern: str = ""
    minimum: float | None = None
    maximum: float | None = None
    above_minimum: bool = False


@dataclass(frozen=True)
class Check:
    """Answers with a verdict under `key`, and with the name and the value that decided it.

    The key follows from the definition, so answers to an older definition never pass for new.
    """

    names: tuple[str, ...]
    applies: str = "true"
    rule: Rule = Rule()

    @property
    def key(self) -> str:
        return "c" + digest(self)[:9]


@dataclass(frozen=True)
class Survey:
    """The questions for one kind of ad."""

    attributes: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()
    expressions: dict[str, str] = field(default_factory=dict)
    checks: tuple[Check, ...] = ()
    # Jobs with the same answers share a row, so values that differ cost space for as long as they
    # are kept.
    keep_valid_values: bool = True

    @property
    def digest(self) -> str:
        return digest(self)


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
    answers: str  # the results of expressions and checks as JSON, which many ads share
