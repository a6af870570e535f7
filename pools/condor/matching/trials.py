"""Tries idle jobs against every slot, both ways, with the ClassAd library.

Each test passes, fails or is unsure. It fails only if it would also fail in the negotiator, on an
empty machine, at any time of day.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import accumulate, chain

import classad2

from pools.condor.ads.ad import Ad, Shape
from pools.condor.ads.expressions import ATTRIBUTE_NAME, clauses, reaches_anything, words
from pools.condor.ads.redaction import mask_expression
from pools.condor.matching.slots import SIZES, Slot

_LARGE_ENOUGH = [
    f"(MY.Request{size} ?: 0) <= (TARGET.{size} ?: {0 if size == 'gpus' else 2**62})"
    for size in SIZES
]
# What changes while a job waits, and what the negotiator may see otherwise than the portal.
_IN_DOUBT = re.compile(
    r"""(time|formattime|random|usermap|evalineachcontext)\(
      | (my)?currenttime | servertime | clock(min|day)
      | (keyboard|console)idle | \w*loadavg | cpu(is)?busy(time)? | state | activity
      | enteredcurrent(state|activity) | currentrank | child\w+ | numdynamicslots
      | (remote|submitter)(owner|user|group|negotiatinggroup|autoregroup)\w*""",
    re.VERBOSE,
)


class Result(IntEnum):
    """In this order, the result of several tests together is the least of them."""

    FAILS = 0
    UNSURE = 1
    PASSES = 2


@dataclass(frozen=True)
class Clause:
    clause: str
    slots: int  # that pass it
    so_far: int  # that pass it and all before it
    unsure: int
    unsure_so_far: int


@dataclass(frozen=True)
class Analysis:
    """Counts of slots, with a partitionable one at its whole size and its children left out."""

    slots: int = 0
    clauses: tuple[Clause, ...] = ()
    wanted: int = 0
    accepting: int = 0
    large_enough: int = 0
    too_small: int = 0
    # A slot is in at most one of the next four, and in none if it is sure not to match.
    matching: int = 0
    draining: int = 0
    offline: int = 0
    unsure: int = 0
    free: int = 0  # of the matching


def analyse(jobs: list[Ad], slots: list[Slot]) -> list[Analysis]:
    """It leaves each partitionable slot at its whole size."""
    for ad in chain(jobs, *((slot.ad, *slot.children) for slot in slots)):
        ad.mask_credentials()
    trials = [_Trial(job) for job in jobs]
    for slot in slots:
        free = [trial.fits_now(slot) for trial in trials]
        slot.restore()
        for trial, fits_now in zip(trials, free, strict=True):
            trial.count(slot, fits_now)
    return [trial.analysis() for trial in trials]


class _Trial:
    def __init__(self, job: Ad) -> None:
        self._job = job
        self._clauses = clauses(job.shape.expressions.get("requirements") or _literal(job))
        self._counts = Counter[str]()
        self._by_clause = Counter[tuple[Result, ...]]()

    def fits_now(self, slot: Slot) -> bool:
        tests = self._fits, self._wants, self._is_accepted
        return slot.is_unclaimed and all(min(test(slot)) is Result.PASSES for test in tests)

    def count(self, slot: Slot, free: bool) -> None:
        by_clause = tuple(self._wants(slot))
        wanted, accepted, fits = min(by_clause), min(self._is_accepted(slot)), min(self._fits(slot))
        outcome = Result.PASSES if free else min(wanted, accepted, fits)
        self._by_clause[by_clause] += 1
        self._counts.update(
            slots=1,
            wanted=int(wanted is Result.PASSES),
            accepting=int(accepted is Result.PASSES),
            large_enough=int(fits is Result.PASSES),
            too_small=int(fits is Result.FAILS),
            free=int(free),
        )
        if outcome is not Result.FAILS:
            self._counts[
                slot.absence or ("matching" if outcome is Result.PASSES else "unsure")
            ] += 1

    def analysis(self) -> Analysis:
        alone, so_far = Counter[tuple[int, Result]](), Counter[tuple[int, Result]]()
        for results, slots in self._by_clause.items():
            alone.update(dict.fromkeys(enumerate(results), slots))
            so_far.update(dict.fromkeys(enumerate(accumulate(results, min)), slots))
        rows = tuple(
            Clause(
                mask_expression(text),
                slots=alone[at, Result.PASSES],
                so_far=so_far[at, Result.PASSES],
                unsure=alone[at, Result.UNSURE],
                unsure_so_far=so_far[at, Result.UNSURE],
            )
            for at, text in enumerate(self._clauses)
        )
        return Analysis(clauses=rows, **self._counts)

    def _wants(self, slot: Slot) -> Iterable[Result]:
        if "requirements" not in self._job or "requirements" in self._job.shape.runaways:
            return [Result.UNSURE] * len(self._clauses)
        return (_test(text, self._job, slot.ad, slot.unknown) for text in self._clauses)

    def _is_accepted(self, slot: Slot) -> Iterable[Result]:
        if slot.hides_its_policy:
            return [Result.UNSURE]
        return (_test(text, slot.ad, self._job, slot.unknown) for text in _policy(slot.ad.shape))

    def _fits(self, slot: Slot) -> Iterable[Result]:
        return (_test(text, self._job, slot.ad, slot.unknown) for text in _LARGE_ENOUGH)


def _literal(job: Ad) -> str:
    value = job.value("requirements")
    return str(value).lower() if type(value) is bool else "MY.Requirements"


@lru_cache(maxsize=1024)
def _policy(slot: Shape) -> list[str]:
    """The clauses of its Requirements, with those of Start and its kin in place of their names.

    A pilot's Start nearly always looks at the clock, which must not cast doubt on the rest of it.
    """

    def expand(text: str) -> Iterator[str]:
        name = text.lower()
        if name in slot.expressions and name not in slot.runaways:
            for clause in clauses(slot.expressions[name]):
                yield from expand(clause) if ATTRIBUTE_NAME.fullmatch(clause) else [clause]
        else:
            yield text

    return list(expand("Requirements"))


def _test(text: str, own: Ad, other: Ad, unknown: frozenset[str]) -> Result:
    withheld, if_false = _doubts(text, own.shape, other.shape, unknown, own.masked + other.masked)
    if withheld:
        return Result.UNSURE
    try:
        value = _compiled(text).eval(own.classad, other.classad)
    except (classad2.ClassAdException, ValueError):
        return Result.UNSURE
    if value is classad2.Value.Error:  # as from a function of a later HTCondor
        return Result.UNSURE
    return Result.PASSES if type(value) in (bool, int, float) and value else if_false


@lru_cache(maxsize=20_000)
def _doubts(
    text: str, own: Shape, other: Shape, unknown: frozenset[str], masked: tuple[str, ...]
) -> tuple[bool, Result]:
    """Whether it needs what `Ad` took out or masked; and what it proves by being false."""
    used, pending = set(), set(words(text))
    while pending:
        used.add(name := pending.pop())
        for shape in own, other:
            pending |= words(shape.expressions.get(name, "")) - used
    hidden = {*masked, *own.secrets, *own.runaways, *other.secrets, *other.runaways}
    withheld = bool(used & hidden) or mask_expression(text) != text
    may_change = used & unknown or any(map(_IN_DOUBT.fullmatch, used))
    texts = [text, *(shape.expressions.get(name, "") for shape in (own, other) for name in used)]
    may_lack = any(map(reaches_anything, texts))  # only attributes that are named were fetched
    return withheld, Result.UNSURE if may_change or may_lack else Result.FAILS


@lru_cache(maxsize=4096)
def _compiled(text: str) -> classad2.ExprTree:
    return classad2.ExprTree(text)
