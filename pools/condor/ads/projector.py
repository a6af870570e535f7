"""Applies a projection to ads.

Neighbouring jobs differ in a few values, so a rule is evaluated again only when a value that it
depends on has changed since the ad before.
"""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any, NamedTuple

import orjson

from pools.condor.ads.ad import Ad, Shape
from pools.condor.ads.checks import NOT_APPLICABLE, Judge, Judgement, is_true
from pools.condor.ads.expressions import references
from pools.condor.ads.projection import Check, Projection, Reading, Value, Values
from pools.condor.ads.redaction import is_secret

MAX_RESULT_LENGTH = 200
FEW_VALUES, MANY_VALUES = 8, 50
# An evaluation takes microseconds, unless a regular expression backtracks.
SLOW_SECONDS = 0.03
MAX_SLOW_EVALUATIONS = 3

_USES_A_PATTERN = re.compile(r"regexp|replace", re.IGNORECASE)

Evaluate = Callable[[Ad], Any]
Update = dict[str, Any]  # the results, by key, that differ from those of the ad before


@dataclass(frozen=True)
class _Rule:
    key: str
    uses: Sequence[str]
    evaluate: Evaluate


class _Affected(NamedTuple):
    attributes: list[tuple[str, str]]  # each as its key in a reading, and its name in the ad
    conditions: list[_Rule]
    constraints: list[_Rule]
    checks: list[_Rule]
    expressions: list[_Rule]


class Projector:
    def __init__(self, projection: Projection) -> None:
        self._projection = projection
        self._attributes = {name.lower() for name in projection.attributes}
        self._prefixes = tuple(prefix.lower() for prefix in projection.prefixes)
        self._names = {constraint.key: constraint.name for constraint in projection.constraints}
        self._slow_evaluations = Counter[str]()
        self._applies: dict[str, bool] = {}  # each check's condition, on the ad at hand
        conditions = dict.fromkeys(check.applies for check in projection.checks)
        self._rules = (
            [self._rule(text, text, _meets) for text in conditions],
            [self._rule(each.key, each.text, _meets) for each in projection.constraints],
            list(map(self._check, projection.checks)),
            [self._rule(key, text, _result) for key, text in projection.expressions.items()],
        )
        self._affected = lru_cache(maxsize=4096)(self._find_affected)

    def attributes(self, also: Iterable[str] = ()) -> list[str]:
        """Those to ask for. A schedd adds the ones that their own expressions refer to."""
        used = [name for rules in self._rules for rule in rules for name in rule.uses]
        spellings = {name.lower(): name for name in [*self._attributes, *used, *also]}
        return sorted(name for name in spellings.values() if not is_secret(name))

    def read(self, ads: Sequence[Ad]) -> list[Reading]:
        """`ads` are consecutive ones from `safe_ads`."""
        values: list[Values] = []
        met: list[Update] = []
        verdicts: list[Update] = []
        results: list[Update] = []
        for ad in ads:
            changed = ad.changed if values else None
            affected = self._affected(ad.shape, changed)
            own = {} if changed is None else values[-1].copy()
            for key, name in affected.attributes:
                own[key] = ad.value(name)
            values.append(own)
            for rule in affected.conditions:
                self._applies[rule.key] = rule.evaluate(ad)
            met.append({rule.key: rule.evaluate(ad) for rule in affected.constraints})
            verdicts.append({rule.key: rule.evaluate(ad) for rule in affected.checks})
            results.append({rule.key: rule.evaluate(ad) for rule in affected.expressions})
        self._drop_rare_values(verdicts)
        slow = self._slow_rules()
        outcomes = (
            _accumulated(met, slow, self._names_met),
            _accumulated(verdicts, slow, _as_json),
            _accumulated(results, slow, _as_json),
        )
        return [
            Reading(own, names, verdict, result, slow, ad.shape.is_costly)
            for ad, own, names, verdict, result in zip(ads, values, *outcomes, strict=True)
        ]

    def _rule(self, key: str, text: str, apply: Callable[[str, Ad], Any]) -> _Rule:
        evaluate: Evaluate = partial(apply, text)
        if _USES_A_PATTERN.search(text):
            evaluate = partial(self._timed, key, evaluate)
        return _Rule(key, references(text), evaluate)

    def _check(self, check: Check) -> _Rule:
        judge: Evaluate = Judge(check)
        if check.rule.pattern:
            judge = partial(self._timed, check.key, judge)
        uses = [*map(str.lower, check.names), *references(check.applies)]
        return _Rule(check.key, uses, partial(self._judge, check.applies, judge))

    def _judge(self, condition: str, judge: Evaluate, ad: Ad) -> Judgement | None:
        return judge(ad) if self._applies[condition] else (NOT_APPLICABLE, "", "")

    def _timed(self, key: str, evaluate: Evaluate, ad: Ad) -> Any:
        if self._slow_evaluations[key] >= MAX_SLOW_EVALUATIONS:
            return None
        started = time.thread_time()
        result = evaluate(ad)
        self._slow_evaluations[key] += time.thread_time() - started > SLOW_SECONDS
        return result

    def _slow_rules(self) -> tuple[str, ...]:
        slow = {key for key, n in self._slow_evaluations.items() if n >= MAX_SLOW_EVALUATIONS}
        if not slow:
            return ()
        slow |= {check.key for check in self._projection.checks if check.applies in slow}
        return tuple(sorted(slow & self._projection.rule_keys))

    def _names_met(self, results: Update) -> tuple[str, ...]:
        return tuple(self._names[key] for key, met in results.items() if met)

    def _drop_rare_values(self, updates: list[Update]) -> None:
        """Of an attribute that varies from job to job, keep only the values that many share."""
        distinct = defaultdict(set)
        for update in updates:
            for key, verdict in update.items():
                if verdict and verdict[0] == "valid" and not self._projection.keep_valid_values:
                    update[key] = *verdict[:2], ""
                distinct[key].add(update[key])
        many = min(max(len(updates) // 2, FEW_VALUES), MANY_VALUES)
        for key in (key for key, verdicts in distinct.items() if len(verdicts) > many):
            counts: Counter[object] = Counter(
                accumulate((u.get(key) for u in updates), lambda old, new: new or old)
            )
            for update in updates:
                if update.get(key) and counts[update[key]] <= max(len(updates) // 100, 1):
                    update[key] = *update[key][:2], ""

    def _find_affected(self, shape: Shape, changed: tuple[str, ...] | None) -> _Affected:
        def affected(names: Iterable[str]) -> bool:
            return changed is None or not shape.depends_on(names).isdisjoint(changed)

        attributes = []
        for name, spelling in zip(shape.names, shape.spellings, strict=True):
            keys = [p + spelling[len(p) :] for p in self._prefixes if name.startswith(p)]
            keys += [name] if name in self._attributes else []
            if keys and name not in shape.secrets and affected([name]):
                attributes += [(key, name) for key in keys]
        due = ([rule for rule in rules if affected(rule.uses)] for rules in self._rules)
        return _Affected(attributes, *due)


def _meets(expression: str, ad: Ad) -> bool:
    return is_true(ad.evaluate(expression))


def _result(expression: str, ad: Ad) -> Value:
    value = ad.evaluate(expression)
    return value[:MAX_RESULT_LENGTH] if type(value) is str else value


def _as_json(results: Update) -> str:
    return orjson.dumps(results).decode()


def _accumulated(
    updates: list[Update], left_out: Sequence[str], encode: Callable[[Update], Any]
) -> Iterator[Any]:
    """Each ad's results, encoded. Equal ones are one object, which is pickled once."""
    results: Update = {}
    shared: dict[object, object] = {}
    encoded = encode(results)
    for update in updates:
        for key in left_out:
            update.pop(key, None)
        # 1, 1.0 and true are equal in Python, and not in JSON.
        if update and any(
            results.get(key, ...) != new or type(results[key]) is not type(new)
            for key, new in update.items()
        ):
            results |= update
            encoded = encode(results)
            encoded = shared.setdefault(encoded, encoded)
        yield encoded
