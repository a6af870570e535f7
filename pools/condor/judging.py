"""Whether an ad holds a good value for an attribute."""

import re
from functools import lru_cache

import classad2

from pools.condor.ads import MAX_TEXT, Ad
from pools.condor.plan import Check, Rule, Value, is_placeholder

NOT_APPLICABLE = "n/a"
VERDICTS = ("valid", "absent", "undefined", "placeholder", "invalid")
SHOWN_LENGTH = 100

Judgement = tuple[str, str, str]  # the verdict, the name that decided it, and its value as text

_MATCHES = classad2.ExprTree("regexp(Pattern, Text)")


def judge(check: Check, ad: Ad) -> Judgement:
    """The first name that has a value decides. Failing that, a placeholder says more than none."""
    found = "absent", "", ""
    for name in check.names:
        if (lower := name.lower()) not in ad:
            continue
        value = ad.value(lower)
        if value is None:
            found = ("undefined", name, "") if found[0] == "absent" else found
        elif type(value) is str and is_placeholder(value):
            found = found if found[0] == "placeholder" else ("placeholder", name, _shown(value))
        else:
            return "valid" if is_valid(check.rule, value) else "invalid", name, _shown(value)
    return found


def is_true(value: Value) -> bool:
    return type(value) is not str and bool(value)


@lru_cache(maxsize=4096, typed=True)
def is_valid(rule: Rule, value: Value) -> bool:
    if rule.type != "list":
        types = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}
        return type(value) in types.get(rule.type, (type(value),)) and _allows(rule, value)
    if type(value) is not str:
        return False
    items = re.findall(r"[^,\s]+", value)  # HTCondor's own delimiters
    if len(value) >= MAX_TEXT and len(items) > 1:
        items.pop()  # it was cut
    return bool(items) and all(_allows(rule, item) for item in items)


def pattern_compiles(pattern: str) -> bool:
    return type(_matches(pattern, "")) is bool and type(_regexp(pattern, "")) is bool


def _allows(rule: Rule, value: Value) -> bool:
    if rule.allowed and str(value).lower() not in rule.allowed:
        return False
    if rule.pattern and _matches(rule.pattern, str(value)) is not True:
        return False
    if rule.minimum is None and rule.maximum is None:
        return True
    try:
        number = float(value)  # type: ignore[arg-type]
    except ValueError:
        return False
    if rule.above_minimum and number == rule.minimum:
        return False
    return (rule.minimum is None or number >= rule.minimum) and (
        rule.maximum is None or number <= rule.maximum
    )


@lru_cache(maxsize=4096)
def _matches(pattern: str, text: str) -> object:
    return _regexp(rf"\A(?:{pattern})\z", text)


def _regexp(pattern: str, text: str) -> object:
    """HTCondor's engine: it is what `condor_q` would use, and it gives up on a runaway match."""
    return _MATCHES.eval(classad2.ClassAd({"Pattern": pattern, "Text": text}))


def _shown(value: Value) -> str:
    if type(value) is not str:
        return str(value).lower()
    return (value if len(value) <= SHOWN_LENGTH else value[: SHOWN_LENGTH - 1] + "…") or '""'
