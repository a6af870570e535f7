"""Puts a survey's questions to ads.

Neighbouring jobs differ in a few values, so a question is put again only when one that it depends
on has changed since the ad before.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import classad2
import orjson

from pools.condor.ads import Ad, Shape
from pools.condor.expressions import references
from pools.condor.plan import Reading, Survey, Value, Values
from pools.condor.redaction import is_secret

MAX_ANSWER_LENGTH = 200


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
            Question(key, references(text), partial(_evaluate, classad2.ExprTree(text)))
            for key, text in survey.expressions.items()
        ]
        self._affected = lru_cache(maxsize=4096)(self._find_affected)

    def projection(self, also: Iterable[str] = ()) -> list[str]:
        """The attributes to ask for. A schedd adds those that their own expressions refer to."""
        used = [name for question in self._questions for name in question.uses]
        spellings = {name.lower(): name for name in [*self._attributes, *used, *also]}
        return sorted(name for name in spellings.values() if not is_secret(name))

    def read(self, ads: Sequence[Ad]) -> list[Reading]:
        """`ads` are consecutive ones from `safe_ads`."""
        readings: list[Reading] = []
        values: Values = {}
        answers: dict[str, Any] = {}
        shared: dict[bytes, str] = {}
        text = ""
        for ad in ads:
            changed = ad.changed if readings else None
            attributes, questions = self._affected(ad.shape, changed)
            values = {} if changed is None else values.copy()
            for key, name in attributes:
                values[key] = ad.value(name)
            updates = {question.key: question.ask(ad) for question in questions}
            if updates or not text:
                answers |= updates
                encoded = orjson.dumps(answers)
                text = shared.get(encoded) or shared.setdefault(encoded, encoded.decode())
            readings.append(Reading(values, text))
        return readings

    def _find_affected(
        self, shape: Shape, changed: tuple[str, ...] | None
    ) -> tuple[list[tuple[str, str]], list[Question]]:
        def affected(names: Iterable[str]) -> bool:
            return changed is None or not shape.depends_on(names).isdisjoint(changed)

        attributes = []
        for name, spelling in zip(shape.names, shape.spellings, strict=True):
            keys = [p + spelling[len(p) :] for p in self._prefixes if name.startswith(p)]
            keys += [name] if name in self._attributes else []
            if name not in shape.secrets and affected([name]):
                attributes += [(key, name) for key in keys]
        return attributes, [question for question in self._questions if affected(question.uses)]


def _evaluate(expression: classad2.ExprTree, ad: Ad) -> Value:
    value = ad.evaluate(expression)
    return value[:MAX_ANSWER_LENGTH] if type(value) is str else value
