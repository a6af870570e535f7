"""A ClassAd made safe to read: no secrets, no exceptions, and plain Python values."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import compress
from operator import itemgetter, ne
from typing import Any

import classad2
import orjson

from pools.condor.ads.expressions import (
    is_costly_to_project,
    parses,
    reaches_anything,
    references,
    runaways,
    words,
)
from pools.condor.ads.ids import MAX_ID, JobKey, stamp
from pools.condor.ads.projection import Value, Values
from pools.condor.ads.redaction import is_secret, mask, mask_expression

MAX_TEXT = 20_000

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\0": ""})
_GLOBAL_ID = re.compile(r"(?!/Expr\()[ -~]{1,400}")


class Shape:
    """The names in an ad and the text of its expressions: what neighbouring jobs have in common."""

    def __init__(
        self, spellings: tuple[str, ...], expressions: tuple[tuple[str, str], ...]
    ) -> None:
        self.spellings = spellings
        self.names = [name.lower() for name in spellings]
        self.secrets = set(filter(_is_secret, self.names))
        self.expressions = {name: text for name, text in expressions if name not in self.secrets}
        self.runaways = runaways(self.expressions)
        self.is_costly = is_costly_to_project(dict(expressions))

    def depends_on(self, names: Iterable[str]) -> set[str]:
        """`names`, and all that their expressions lead to."""
        found, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += references(self.expressions.get(name, ""))
        return found

    def within_reach_of(self, expression: str) -> set[str]:
        """Every attribute that evaluating it could read. Unlike `depends_on`, it errs upwards."""
        found, pending = set[str](), [expression]
        while pending:
            if reaches_anything(text := pending.pop()):
                return set(self.names)
            new = words(text) - found
            found |= new
            pending += [self.expressions[name] for name in new if name in self.expressions]
        return found.intersection(self.names)


class Ad:
    """Takes over `classad`, and deletes its secret attributes before anything can refer to them.

    Credentials inside other attributes are masked before an expression that could test them is
    evaluated. Masking all of them at once would slow a poll down.

    Given the ad before it, it notes in `changed` which values differ, and converts only those.
    The methods take names in lower case.
    """

    __slots__ = ("_evaluated", "_lines", "_literals", "changed", "classad", "masked", "shape")

    def __init__(self, classad: classad2.ClassAd, previous: "Ad | None" = None) -> None:
        self.classad = classad
        text = _as_json(classad)
        self._lines = text.split("\n")
        self._evaluated: Values = {}
        self.changed: tuple[str, ...] | None = None
        self.masked: tuple[str, ...] = ()  # the attributes in which something has been hidden
        if previous is None or not self._follow(previous):
            self._convert(text)
        for name in self.shape.secrets:
            self._literals.pop(name, None)
            with suppress(KeyError):
                del classad[name]
        for name in self.shape.runaways:
            classad[name] = classad2.Value.Error

    def _convert(self, text: str) -> None:
        try:
            printed = orjson.loads(text)
        except orjson.JSONDecodeError:
            printed = {name: [] for name in self.classad}  # which has each of them evaluated
        expressions = tuple(
            (name.lower(), value[6:-2] if type(value) is str else repr(self.classad.lookup(name)))
            for name, value in printed.items()
            if _needs_evaluating(value)
        )
        self.shape: Shape = _shape(tuple(printed), expressions)
        self._literals: dict[str, Any] = dict(zip(self.shape.names, printed.values(), strict=True))

    def _follow(self, previous: "Ad") -> bool:
        """Succeeds if only plain values differ. The JSON has a line for each, between braces."""
        shape, lines, before = previous.shape, self._lines, previous._lines
        if not len(lines) == len(before) == len(shape.names) + 2:
            return False
        places = list(compress(range(-1, len(lines)), map(ne, lines, before)))
        try:
            changes = orjson.loads(
                "{" + "".join([lines[at + 1] for at in places]).rstrip(",") + "}"
            )
        except orjson.JSONDecodeError:
            return False
        if list(changes) != [shape.spellings[at] for at in places]:
            return False
        names = tuple([shape.names[at] for at in places])
        if any(map(_needs_evaluating, changes.values())) or shape.expressions.keys() & names:
            return False
        self.shape, self.changed = shape, names
        self._literals = previous._literals | dict(zip(names, changes.values(), strict=True))
        return True

    def __contains__(self, name: str) -> bool:
        return name in self._literals

    def value(self, name: str) -> Value:
        if name in self.shape.expressions:
            if name not in self._evaluated:
                self._evaluated[name] = self.evaluate(_reference(name))
            return self._evaluated[name]
        value: Value = self._literals.get(name)
        return _clean(value[:MAX_TEXT]) if type(value) is str else value

    def evaluate(self, text: str) -> Value:
        expression, within_reach = _prepared(text, self.shape)
        self._mask(within_reach)
        return self._evaluate(expression)

    def _evaluate(self, expression: classad2.ExprTree) -> Value:
        try:
            return self._plain(expression.eval(self.classad))
        except UnicodeDecodeError as error:
            return _clean(_decode(error)[:MAX_TEXT])
        except (classad2.ClassAdException, ValueError, OverflowError, OSError):
            return None

    def mask_credentials(self) -> None:
        """All of them now, as before `classad` is used directly."""
        self._mask(_maskable(self.shape.names, self.shape))

    def _mask(self, names: Iterable[str]) -> None:
        for name in names:
            if type(value := self._literals[name]) is int or name in self.masked:
                continue
            if name in self.shape.expressions:
                text = _mask_expression(repr(self.classad.lookup(name)))
                self.classad[name] = classad2.ExprTree(text if parses(text) else "error")
                self.masked += (name,)
            elif type(value) is str and (text := _clean(value)) != value:
                self.classad[name] = text
                self.masked += (name,)

    def source_text(self) -> dict[str, str]:
        """Every attribute as it was written, under its own spelling, with credentials masked."""
        spellings = sorted(self.shape.spellings, key=str.lower)
        return {name: self._source(name.lower()) for name in spellings if name.lower() in self}

    def _source(self, name: str) -> str:
        if name in self.shape.runaways:
            return mask_expression(self.shape.expressions[name])
        if name in self.shape.expressions:
            return mask_expression(repr(self.classad.lookup(name)))
        # The library would print 0.5 as 5.000000000000000E-01, and é in octal.
        value = self._literals[name]
        if type(value) is str:
            return '"' + mask(value).translate(_ESCAPES) + '"'
        return "undefined" if value is None else str(value).lower()

    def job_key(self, schedd: str) -> JobKey | None:
        cluster, proc = self.value("clusterid"), self.value("procid")
        if type(cluster) is not int or type(proc) is not int:
            return None
        if not (0 <= cluster <= MAX_ID and 0 <= proc <= MAX_ID):
            return None
        global_id = self._literals.get("globaljobid")
        if type(global_id) is not str or not _GLOBAL_ID.fullmatch(global_id):
            global_id = f"{schedd}#{cluster}.{proc}"
        return cluster, proc, global_id

    def stamp(self) -> int:
        return stamp(self.value("jobstatus"), self.value("enteredcurrentstatus"))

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
                self._evaluate(item) if isinstance(item, classad2.ExprTree) else self._plain(item)
                for item in result
            )
            return ",".join(str(item) for item in items if item is not None)[:MAX_TEXT]
        if isinstance(result, classad2.ClassAd):
            return mask_expression(repr(result))[:MAX_TEXT]
        return None


def safe_ads(classads: Iterable[classad2.ClassAd]) -> Iterator[Ad]:
    ad = None
    for classad in classads:
        yield (ad := Ad(classad, ad))


def plain_values(names: list[str]) -> Callable[[classad2.ClassAd], tuple[Any, ...]]:
    """A far quicker way to a few numbers than `Ad`. It evaluates nothing, so check their types."""
    get_all = itemgetter(*names)

    def one(classad: classad2.ClassAd, name: str) -> object:
        try:
            return classad[name]
        except (KeyError, ValueError, OverflowError):
            return None

    def values(classad: classad2.ClassAd) -> tuple[Any, ...]:
        try:
            return tuple(get_all(classad))
        except (KeyError, ValueError, OverflowError):
            return tuple(one(classad, name) for name in names)

    return values


def unmaterialized_jobs(cluster_ads: Iterable[classad2.ClassAd]) -> dict[int, int]:
    """By the number of their cluster."""
    waiting = {}
    for ad in map(Ad, cluster_ads):
        total, made = ad.value("totalsubmitprocs"), ad.value("jobmaterializenextprocid")
        cluster = ad.value("clusterid")
        if type(total) is int and type(made) is int and 0 <= made < total <= MAX_ID:
            waiting[cluster if type(cluster) is int else 0] = total - made
    return waiting


def _needs_evaluating(printed: object) -> bool:
    return printed.startswith("/Expr(") if type(printed) is str else type(printed) in (list, dict)


def _as_json(classad: classad2.ClassAd) -> str:
    """Going by way of JSON is several times faster than asking for each attribute."""
    try:
        return str(classad.printJson())
    except UnicodeDecodeError as error:
        return _decode(error)


def _decode(error: UnicodeDecodeError) -> str:
    """The bindings refuse a string with one bad byte, but their error carries all of it."""
    return bytes(error.object).decode(errors="replace")


_shape = lru_cache(maxsize=1024)(Shape)
_mask_expression = lru_cache(maxsize=4096)(mask_expression)
_is_secret = lru_cache(maxsize=20_000)(is_secret)


@lru_cache(maxsize=4096)
def _reference(name: str) -> str:
    return "'" + name.replace("\\", "\\\\").replace("'", "\\'") + "'"


@lru_cache(maxsize=4096)
def _parsed(text: str) -> tuple[classad2.ExprTree, str]:
    """Also as the library prints it: without comments, and with no quotes that a name can spare."""
    expression = classad2.ExprTree(text + "\n")  # it may end in a comment
    return expression, repr(expression)


@lru_cache(maxsize=4096)
def _prepared(text: str, shape: Shape) -> tuple[classad2.ExprTree, list[str]]:
    """The expression, and the attributes to mask before it is evaluated."""
    expression, printed = _parsed(text)
    return expression, _maskable(shape.within_reach_of(printed), shape)


def _maskable(names: Iterable[str], shape: Shape) -> list[str]:
    """The shape tells whether an expression holds a credential, but not whether a value does."""
    left_out = shape.secrets | shape.runaways
    return [
        name
        for name in names
        if name not in left_out
        and ((text := shape.expressions.get(name)) is None or _mask_expression(text) != text)
    ]


@lru_cache(maxsize=4096)
def _clean(text: str) -> str:
    return mask(text).replace("\0", "")
