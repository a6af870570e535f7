"""Evaluates a query on ads. It sees no more of an ad than the page of the whole ad shows."""

import resource
import signal
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import classad2
import orjson

from pools.condor.ads.ad import Ad, Shape, safe_ads
from pools.condor.ads.checks import is_true
from pools.condor.ads.ids import JobKey
from pools.condor.ads.projection import Value
from pools.condor.ads.redaction import MASK, is_always_secret
from pools.condor.querying.syntax import attributes_in

# For one batch of ads, which takes milliseconds unless an expression was made not to.
MAX_CPU_SECONDS = 3
MAX_BYTES = 2**29
MAX_LIST_ITEMS = 1_000

Cell = Value | list[Value]


@dataclass(frozen=True)
class Search:
    constraint: str
    attributes: tuple[str, ...]
    grouped: bool = False  # count the ads by those attributes, and do not list them

    @property
    def needs(self) -> list[str]:
        """A daemon adds the attributes that these refer to, and those that they refer to."""
        names = [*attributes_in(self.constraint), *self.attributes]
        return list({name.lower(): name for name in names}.values())


@dataclass
class Matches:
    """What a batch of ads has given."""

    total: int | None = None  # of the ads in all batches, where that is known
    read: int = 0
    undecided: int = 0  # the constraint needs an attribute of theirs that is withheld
    rows: list[tuple[JobKey | tuple[str, str], list[Cell]]] = field(default_factory=list)
    groups: Counter[bytes] = field(default_factory=Counter)  # by values as JSON, where 1 ≠ true
    names: set[str] = field(default_factory=set)  # of the attributes that these ads have
    # For a history that the schedd has cut short: the Unix time of the last record that it gave.
    reaches_back_to: int | None = None


class _Withheld(NamedTuple):
    constraint: bool
    attributes: frozenset[str]


class Evaluator:
    def __init__(self, search: Search) -> None:
        self._grouped, self._constraint = search.grouped, search.constraint
        printed = repr(classad2.ExprTree(search.constraint + "\n"))  # it may end in a comment
        self._is_random = "random(" in printed.lower()
        self._tested = [name.lower() for name in attributes_in(search.constraint)]
        self._shown = [name.lower() for name in search.attributes]
        self._withheld = lru_cache(maxsize=1024)(self._find_withheld)

    def read(self, classads: Sequence[classad2.ClassAd], schedd: str | None) -> Matches:
        """`schedd` is None for slots."""
        kinds = self._kinds(classads)
        ads = list(safe_ads(alike[0] for alike in kinds))
        found = Matches(read=len(classads), names=names_in(ads))
        for ad in ads:
            ad.mask_credentials()
        with _bounded():
            for ad, count in zip(ads, map(len, kinds), strict=True):
                withheld = self._withheld(ad.shape)
                if withheld.constraint:
                    found.undecided += count
                    continue
                if not is_true(ad.evaluate(self._constraint)):
                    continue
                values = [MASK if n in withheld.attributes else _cell(ad, n) for n in self._shown]
                if self._grouped:
                    found.groups[orjson.dumps(values)] += count
                elif key := _slot_key(ad) if schedd is None else ad.job_key(schedd):
                    found.rows.append((key, values))
        return found

    def _kinds(self, classads: Sequence[classad2.ClassAd]) -> list[list[classad2.ClassAd]]:
        """The ads, with those together that are sure to fall in one group."""
        if not self._grouped or self._is_random:
            return [[classad] for classad in classads]
        kinds: dict[object, list[classad2.ClassAd]] = defaultdict(list)
        for place, classad in enumerate(classads):
            text = repr(classad)
            kinds[place if "random(" in text.lower() else text].append(classad)
        return list(kinds.values())

    def _find_withheld(self, shape: Shape) -> _Withheld:
        def is_withheld(names: list[str]) -> bool:
            used = shape.depends_on(names)
            return any(map(is_always_secret, used)) or bool(used & (shape.secrets | shape.runaways))

        shown = frozenset(name for name in self._shown if is_withheld([name]))
        return _Withheld(is_withheld(self._tested), shown)


def names_in(ads: Iterable[Ad]) -> set[str]:
    shapes = {ad.shape for ad in ads}
    return {
        name for shape in shapes for name in shape.spellings if name.lower() not in shape.secrets
    }


def _cell(ad: Ad, name: str) -> Cell:
    if name in ad.shape.expressions:
        size = ad.evaluate(f"isList('{name}') ? size('{name}') : undefined")
        if type(size) is int:
            places = range(min(size, MAX_LIST_ITEMS))
            return [ad.evaluate(f"'{name}'[{place}]") for place in places]
    return ad.value(name)


def _slot_key(ad: Ad) -> tuple[str, str]:
    return str(ad.value("name") or ""), str(ad.value("machine") or "")


@contextmanager
def _bounded() -> Iterator[None]:
    """The library cannot be interrupted, so the kernel ends a process that passes either limit.

    That is sooner than its own time limit would, which is taken for a schedd that does not answer.
    """
    before = resource.getrlimit(resource.RLIMIT_AS)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limit = min(n for n in (in_use + MAX_BYTES, *before) if n != resource.RLIM_INFINITY)
    resource.setrlimit(resource.RLIMIT_AS, (limit, before[1]))
    signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, before)
