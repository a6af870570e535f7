"""Reads a constraint as someone typed it: what is wrong with it, and which attributes it needs."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

import classad2

from pools.condor.ads.expressions import ATTRIBUTE_NAME, parses, runaways
from pools.condor.ads.redaction import is_always_secret

# Every function whose result follows from its arguments and the clock.
FUNCTIONS = """
    absTime allCompare anyCompare argsToList bool ceil ceiling countMatches currentTime dayTime
    envV1ToV2 evalInEachContext floor formatTime getDayOfMonth getDayOfWeek getDayOfYear getDays
    getHours getMinutes getMonth getSeconds getYear identicalMember ifThenElse int interval
    isAbstime isBoolean isClassAd isError isInteger isList isReal isReltime isString isUndefined
    join listToArgs avg max member mergeEnvironment min pow quantize random real regexp
    regexpMember regexps relTime replace replaceAll round size split splitSlotName splitTime
    splitUserName strcat strcmp stricmp string stringList_regexpMember stringListAvg
    stringListIMember stringListISubsetMatch stringListMax stringListMember stringListMin
    stringListsIntersect stringListSize stringListSubsetMatch stringListSum substr sum time
    timeZoneOffset toLower toUpper unparse unresolved version_in_range versioncmp versionEQ
    versionGE versionGT versionLE versionLT
""".split()  # noqa: SIM905

_FUNCTIONS = {name.lower(): name for name in FUNCTIONS}
_READS_THE_HOST = "It would read the portal's own host."
_REFUSED_FUNCTIONS = {
    "eval": "The portal could not tell which attributes it needs.",
    "debug": "It would write to the portal's log.",
    "userhome": _READS_THE_HOST,
    "usermap": _READS_THE_HOST,
}
_KEYWORDS = {"true", "false", "undefined", "error", "is", "isnt", "currenttime"}
_SCOPES = {"my", "self", "target", "parent", "root", "toplevel"}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "?": ": 0"}
_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]* | /\*.*?\*/)
      | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*'
      | \.?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)? | [A-Za-z_][A-Za-z0-9_]*
      | =[?!]= | [=!<>]= | && | \|\| | >>>? | << | \S""",
    re.VERBOSE | re.DOTALL,
)
_ADVICE = {
    "=": "Compare with ==, or with =?= if the attribute may be undefined.",
    '"': "This quote is never closed.",
    "and": "Write && for it.",
    "or": "Write || for it.",
    **dict.fromkeys("“”„", 'Use straight quotes: ".'),
}

Token = re.Match[str]


class Fault(NamedTuple):
    message: str
    start: int
    end: int


def find_fault(constraint: str) -> Fault | None:
    tokens = _tokens(constraint)
    if not parses(constraint):
        return _syntax_error(constraint, tokens)
    for token, following in _with_following(tokens):
        if message := _refusal(token[0], following):
            return Fault(message, *token.span())
    if runaways({"": repr(classad2.ExprTree(constraint + "\n"))}):
        return Fault("This expression could take too long to evaluate.", 0, len(constraint))
    return None


def attributes_in(constraint: str, nested: bool = True) -> list[str]:
    """As they are spelt there. With `nested`, also the names after a dot, as in `Gpu.Id`."""
    found, before = [], ["", ""]
    for token, following in _with_following(_tokens(constraint)):
        word = token[0].lower()
        is_own = before[1] != "." or before[0] == "my"
        is_name = ATTRIBUTE_NAME.fullmatch(word) and word not in _KEYWORDS | _SCOPES
        if is_name and following != "(" and (nested or is_own):
            found.append(token[0])
        before = [before[1], word]
    return found


def _tokens(text: str) -> list[Token]:
    return [token for token in _TOKEN.finditer(text) if not token["comment"]]


def _with_following(tokens: list[Token]) -> Iterator[tuple[Token, str]]:
    return zip(tokens, [*(token[0] for token in tokens[1:]), ""], strict=False)


def _refusal(word: str, following: str) -> str:
    name = word.lower()
    if word.startswith("'"):
        return "Put text in double quotes. Write an attribute's name with no quotes."
    if not ATTRIBUTE_NAME.fullmatch(word) or name in ("is", "isnt"):
        return ""
    if following == "(":
        if name in _REFUSED_FUNCTIONS:
            return f"{word}() is not allowed. {_REFUSED_FUNCTIONS[name]}"
        if name in _FUNCTIONS:
            return ""
        close = [
            f" Did you mean {_FUNCTIONS[n]}()?" for n in get_close_matches(name, _FUNCTIONS, 1)
        ]
        return f"There is no function {word}()." + "".join(close)
    if name in _SCOPES and following != ".":
        return f"{word} stands for a whole ad. Name an attribute of it, as in MY.Owner."
    if is_always_secret(word):
        return f"{word} may hold secrets, so the portal never reads it."
    return ""


def _syntax_error(text: str, tokens: list[Token]) -> Fault:
    """The library gives no position, so find the first token after which nothing would parse."""
    at = bisect_left(range(len(tokens)), True, key=lambda n: not _can_go_on(tokens[: n + 1]))
    if at < len(tokens):
        token = tokens[at]
        problem = f"Syntax error at character {token.start() + 1}: {token[0][:30]} is not expected."
        return Fault(f"{problem} {_ADVICE.get(token[0].lower(), '')}".strip(), *token.span())
    if (unclosed := _unclosed(tokens)) and parses(text + "\n" + _closing(unclosed)):
        token = unclosed[-1]
        problem = f"this {token[0]} has no {_CLOSERS[token[0]][0]} to go with it."
        return Fault(f"Syntax error at character {token.start() + 1}: {problem}", *token.span())
    start, end = tokens[-1].span() if tokens else (0, len(text))
    return Fault("Syntax error: the expression ends too soon.", start, end)


def _can_go_on(tokens: Sequence[Token]) -> bool:
    text, closing = tokens[-1].string[: tokens[-1].end()], _closing(_unclosed(tokens))
    return any(parses(f"{text}{rest} {closing}") for rest in ("", " x", " = x"))


def _unclosed(tokens: Sequence[Token]) -> list[Token]:
    found = []
    for token in tokens:
        if token[0] in _CLOSERS:
            found.append(token)
        elif found and token[0] == _CLOSERS[found[-1][0]][0]:
            found.pop()
    return found


def _closing(unclosed: Sequence[Token]) -> str:
    return "".join(_CLOSERS[token[0]] for token in reversed(unclosed))
