"""A ClassAd made safe to read: no secrets, no exceptions, and plain Python values."""

import math
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

import classad2
import orjson

from pools.condor.expressions import runaways
from pools.condor.plan import JobKey, Value
from pools.condor.redaction import is_secret, mask

MAX_TEXT = 20_000
MAX_ID = 2**31 - 1
INDEX_ATTRIBUTES = ["ClusterId", "ProcId", "GlobalJobId", "JobStatus", "EnteredCurrentStatus"]

_EXPRESSION = "/Expr("


class Ad:
    """Takes over `classad`, and deletes its secret attributes before anything can refer to them.

    `names` are as the ad spells them. The methods take names in lower case.
    """

    __slots__ = ("_expressions", "_literals", "_runaways", "classad", "names")

    def __init__(self, classad: classad2.ClassAd) -> None:
        self.classad = classad
        printed = _printed(classad)
        self.names, names, secrets = _sort_names(tuple(printed))
        self._literals = literals = dict(zip(names, printed.values(), strict=True))
        for name in secrets:
            del literals[name]
            with suppress(KeyError):
                del classad[name]
        self._expressions = {
            name: value[len(_EXPRESSION) : -2] if type(value) is str else repr(classad.lookup(name))
            for name, value in literals.items()
            if (value.startswith(_EXPRESSION) if type(value) is str else type(value) in _NESTED)
        }
        self._runaways: dict[str, str] | None = None

    def __contains__(self, name: str) -> bool:
        return name in self._literals

    def value(self, name: str) -> Value:
        if name in self._expressions:
            return self.evaluate(_reference(name))
        value: Value = self._literals.get(name)
        return _clean(value[:MAX_TEXT]) if type(value) is str else value

    def evaluate(self, expression: classad2.ExprTree) -> Value:
        if self._runaways is None:
            self._disarm()
        try:
            return self._plain(expression.eval(self.classad))
        except UnicodeDecodeError as error:
            return _clean(_decode(error)[:MAX_TEXT])
        except (classad2.ClassAdException, ValueError, OverflowError, OSError):
            return None

    def source_text(self) -> dict[str, str]:
        """Every attribute as it was written, under its own spelling, with credentials masked."""
        written = self._runaways or {}
        return {
            name: mask(written.get(name.lower()) or repr(self.classad.lookup(name)))
            for name in sorted(self.classad, key=str.lower)
        }

    def job_key(self, schedd: str) -> JobKey | None:
        cluster, proc = self.value("clusterid"), self.value("procid")
        if type(cluster) is not int or type(proc) is not int:
            return None
        if not (0 <= cluster <= MAX_ID and 0 <= proc <= MAX_ID):
            return None
        global_id = self.value("globaljobid")
        if not isinstance(global_id, str) or not global_id:
            global_id = f"{schedd}#{cluster}.{proc}"
        return cluster, proc, global_id[:400]

    def stamp(self) -> int:
        return stamp(self.value("jobstatus"), self.value("enteredcurrentstatus"))

    def _disarm(self) -> None:
        self._runaways = {}
        for name in runaways(tuple(self._expressions.items())):
            self._runaways[name] = self._expressions[name]
            self.classad[name] = classad2.Value.Error

    def _plain(self, result: object) -> Value:
        # Exact types, because the library's Undefined and Error are ints too.
        if type(result) is bool or type(result) is int:
            return result
        if type(result) is str:
            return _clean(result[:MAX_TEXT])
        if type(result) is float:
            return result if math.isfinite(result) else None
        if isinstance(result, datetime):
            return int(result.timestamp())
        if isinstance(result, list):
            items = (
                self.evaluate(item) if isinstance(item, classad2.ExprTree) else self._plain(item)
                for item in result
            )
            return ",".join(str(item) for item in items if item is not None)[:MAX_TEXT]
        if isinstance(result, classad2.ClassAd):
            return mask(repr(result))[:MAX_TEXT]
        return None


_NESTED = (list, dict)


def stamp(status: object, entered: object) -> int:
    """A job's status and the time it was entered, as one number."""
    status = status if type(status) is int and 0 < status < 16 else 0
    entered = entered if type(entered) is int and 0 < entered < 2**40 else 0
    return entered * 16 + status


def stamp_status(stamp: int) -> int:
    return stamp % 16


def stamp_time(stamp: int) -> int:
    return stamp // 16


def _printed(classad: classad2.ClassAd) -> dict[str, Any]:
    """The ad by way of JSON, which is several times faster than asking for each attribute."""
    try:
        text = classad.printJson()
    except UnicodeDecodeError as error:
        text = _decode(error)
    try:
        printed: dict[str, Any] = orjson.loads(text)
    except orjson.JSONDecodeError:
        printed = {name: f"{_EXPRESSION}{classad.lookup(name)!r})/" for name in classad}
    return printed


def _decode(error: UnicodeDecodeError) -> str:
    """The bindings refuse a string with one bad byte, but their error carries all of it."""
    return bytes(error.object).decode(errors="replace")


@lru_cache(maxsize=1024)
def _sort_names(names: tuple[str, ...]) -> tuple[tuple[str, ...], list[str], set[str]]:
    """The names that stay, all names in lower case, and the secret ones."""
    lower = [name.lower() for name in names]
    secrets = set(filter(_is_secret, lower))
    return tuple(name for name in names if name.lower() not in secrets), lower, secrets


_is_secret = lru_cache(maxsize=20_000)(is_secret)


@lru_cache(maxsize=4096)
def _reference(name: str) -> classad2.ExprTree:
    return classad2.ExprTree("'" + name.replace("\\", "\\\\").replace("'", "\\'") + "'")


@lru_cache(maxsize=4096)
def _clean(text: str) -> str:
    return mask(text).replace("\0", "")
