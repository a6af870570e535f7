"""Puts a survey's questions to ads.

Neighbouring jobs differ in a few values, so a question is put again only when one that it depends
on has changed since the ad before.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any

import classad2
import orjson

from pools.condor.ads import Ad, Shape
from pools.condor.expressions import references
from pools.condor.judging import NOT_APPLICABLE, Judge, Judgement, is_true
from pools.condor.plan import Reading, Survey, Value, Values
from pools.condor.redaction import is_secret

MAX_ANSWER_LENGTH = 200
FEW_VALUES, MANY_VALUES = 8, 50


@dataclass(frozen=True)
class Question:
    key: str
    uses: Sequence[str]
    ask: Callable[[Ad], Any]


class Surveyor:
    def __init__(self, survey: Survey) -> None:
        self._attributes = {name.lower() for name in survey.attributes}
        self._prefixes = tuple(prefix.lower() for prefix in survey.prefixes)
        self._questions = [
            Question(key, references(text), partial(_evaluate, _compile(text)))
            for key, text in survey.expressions.items()
        ]
        self._questions += [
            Question(
                check.key,
                [*map(str.lower, check.names), *references(check.applies)],
                partial(self._judge, check.applies, Judge(check)),
            )
            for check in survey.checks
        ]
        self._conditions = {check.applies: _compile(check.applies) for check in survey.checks}
        self._holds: dict[str, bool] = {}  # each condition, of the ad at hand
        self._keep_valid_values = survey.keep_valid_values
        self._affected = lru_cache(maxsize=4096)(self._find_affected)

    def projection(self, also: Iterable[str] = ()) -> list[str]:
        """The attributes to ask for. A schedd adds those that their own expressions refer to."""
        used = [name for question in self._questions for name in question.uses]
        spellings = {name.lower(): name for name in [*self._attributes, *used, *also]}
        return sorted(name for name in spellings.values() if not is_secret(name))

    def read(self, ads: Sequence[Ad]) -> list[Reading]:
        """`ads` are consecutive ones from `safe_ads`."""
        all_values: list[Values] = []
        updates: list[dict[str, Any]] = []
        for ad in ads:
            changed = ad.changed if updates else None
            attributes, conditions, questions = self._affected(ad.shape, changed)
            for text in conditions:
                self._holds[text] = is_true(ad.evaluate(self._conditions[text]))
            values = {} if changed is None else all_values[-1].copy()
            for key, name in attributes:
                values[key] = ad.value(name)
            all_values.append(values)
            updates.append({question.key: question.ask(ad) for question in questions})
        self._drop_rare_values(updates)
        return list(map(Reading, all_values, _encode(updates)))

    def _judge(self, condition: str, judge: Judge, ad: Ad) -> Judgement:
        return judge(ad) if self._holds[condition] else (NOT_APPLICABLE, "", "")

    def _drop_rare_values(self, updates: list[dict[str, Any]]) -> None:
        """Of an attribute that varies from job to job, keep only the values that many share."""
        distinct = defaultdict(set)
        for update in updates:
            for key, answer in update.items():
                if type(answer) is tuple:
                    if answer[0] == "valid" and not self._keep_valid_values:
                        update[key] = *answer[:2], ""
                    distinct[key].add(update[key])
        many = min(max(len(updates) // 2, FEW_VALUES), MANY_VALUES)
        for key in (key for key, answers in distinct.items() if len(answers) > many):
            counts: Counter[object] = Counter(
                accumulate((u.get(key) for u in updates), lambda old, new: new or old)
            )
            for update in updates:
                if key in update and counts[update[key]] <= max(len(updates) // 100, 1):
                    update[key] = *update[key][:2], ""

    def _find_affected(
        self, shape: Shape, changed: tuple[str, ...] | None
    ) -> tuple[list[tuple[str, str]], list[str], list[Question]]:
        def affected(names: Iterable[str]) -> bool:
            return changed is None or not shape.depends_on(names).isdisjoint(changed)

        attributes = []
        for name, spelling in zip(shape.names, shape.spellings, strict=True):
            keys = [p + spelling[len(p) :] for p in self._prefixes if name.startswith(p)]
            keys += [name] if name in self._attributes else []
            if name not in shape.secrets and affected([name]):
                attributes += [(key, name) for key in keys]
        conditions = [text for text in self._conditions if affected(references(text))]
        return attributes, conditions, [q for q in self._questions if affected(q.uses)]


def _compile(expression: str) -> classad2.ExprTree:
    return classad2.ExprTree(expression + "\n")  # it may end in a comment


def _evaluate(expression: classad2.ExprTree, ad: Ad) -> Value:
    value = ad.evaluate(expression)
    return value[:MAX_ANSWER_LENGTH] if type(value) is str else value


def _encode(updates: list[dict[str, Any]]) -> Iterator[str]:
    """Each ad's answers as JSON. Equal ones are one string, which is pickled once."""
    answers: dict[str, Any] = {}
    shared: dict[bytes, str] = {}
    text = "{}"
    for update in updates:
        # 1, 1.0 and true are equal in Python, and not in JSON.
        if any(
            answers.get(k, ...) != new or type(answers[k]) is not type(new)
            for k, new in update.items()
        ):
            answers |= update
            encoded = orjson.dumps(answers)
            text = shared.get(encoded) or shared.setdefault(encoded, encoded.decode())
        yield text
