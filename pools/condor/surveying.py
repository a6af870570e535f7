"""Puts a survey's questions to ads."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import classad2
import orjson

from pools.condor.ads import Ad
from pools.condor.expressions import references
from pools.condor.plan import Reading, Survey, Value
from pools.condor.redaction import is_secret

MAX_ANSWER_LENGTH = 200


class Surveyor:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._attributes = {name.lower() for name in survey.attributes}
        self._prefixes = tuple(prefix.lower() for prefix in survey.prefixes)
        self._expressions = {
            name: classad2.ExprTree(text) for name, text in survey.expressions.items()
        }
        self._wanted = lru_cache(maxsize=1024)(self._select)

    def projection(self, also: Iterable[str] = ()) -> list[str]:
        """The attributes to ask for. A schedd adds those that their own expressions refer to."""
        names = set(self._attributes)
        for text in self._survey.expressions.values():
            names.update(references(text))
        spellings = {name.lower(): name for name in [*names, *also]}
        return sorted(name for name in spellings.values() if not is_secret(name))

    def read(self, ads: Sequence[Ad]) -> list[Reading]:
        shared: dict[bytes, str] = {}
        readings = []
        for ad in ads:
            values = {key: ad.value(name) for key, name in self._wanted(ad.names)}
            answers = orjson.dumps(
                {name: _short(ad.evaluate(tree)) for name, tree in self._expressions.items()}
            )
            readings.append(Reading(values, shared.setdefault(answers, answers.decode())))
        return readings

    def _select(self, names: tuple[str, ...]) -> list[tuple[str, str]]:
        wanted = []
        for spelling in names:
            name = spelling.lower()
            if name in self._attributes:
                wanted.append((name, name))
            wanted += [(p + spelling[len(p) :], name) for p in self._prefixes if name.startswith(p)]
        return wanted


def _short(value: Value) -> Value:
    return value[:MAX_ANSWER_LENGTH] if type(value) is str else value
