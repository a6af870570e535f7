"""What can be told about a ClassAd expression from its text, without evaluating it."""

import re
from functools import lru_cache

import classad2

ATTRIBUTE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

# In characters, with every reference written out. The largest honest ones have a few thousand.
MAX_EXPANDED_LENGTH = 200_000
MAX_REFERENCE_STEPS = 50_000  # about 10 ms of a schedd's time
MAX_DEPTH = 100
MAX_NESTED_EXPRESSIONS = 12
LOOP_ROUNDS = 20  # what a list of nested ads, such as a machine's GPUs, is taken to hold

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_QUOTED = re.compile(rf"{_STRING.pattern}|'(?:[^'\\]|\\.)*'")  # a string, or a name
_STRUCTURE = re.compile(rf"{_QUOTED.pattern}|=\?=|&&|\|\||[?()\[\]{{}}]")
_REFERENCE = re.compile(r"target\.\w+|([a-z_]\w*)\b(?!\()")
_WORD = re.compile(r"\b[a-z_]\w*\b\(?")
_LOOP = re.compile(r"\b(?:evalineachcontext|countmatches)\(")
# Looks up a name that is made from strings, or reads the files of the host that evaluates it.
_UNFORESEEABLE = re.compile(
    r"\b(?:eval|userhome|usermap)\s*\(|\b(?:my|self|parent|root|toplevel)[\s)]*\["
)
# Takes an ad as a whole, or has a name that `words` would not find as it is spelt in the ad.
_REACHES_ANYTHING = re.compile(r"\b(?:my|self|parent|root|toplevel|target)\b(?!\.)|\beval\(|'")
_NESTED_EXPRESSION = re.compile(r' = (?!(?:""|true|false|-?[\d.]+(?:e[+-]\d+)?)(?:;| \]))')


@lru_cache(maxsize=4096)
def references(expression: str) -> list[str]:
    """The lower-case names that it may look up in its own ad, with repeats."""
    return [name for name in _REFERENCE.findall(_code(expression)) if name]


@lru_cache(maxsize=4096)
def words(expression: str) -> frozenset[str]:
    """The lower-case names that it may look up in either ad, and its functions, as `time(`."""
    return frozenset(_WORD.findall(_code(expression)))


@lru_cache(maxsize=4096)
def reaches_anything(expression: str) -> bool:
    """Whether it may look up other names than its `words`. Give it as the library prints it."""
    return bool(_REACHES_ANYTHING.search(_code(expression)))


def parses(expression: str) -> bool:
    try:
        forms = f"[ it = {expression}\n ]", f"[ it = ({expression}\n) ]"
        return all(len(classad2.ClassAd(form)) == 1 for form in forms)
    except (classad2.ClassAdException, ValueError):
        return False


def all_of(*conditions: str) -> str:
    """Blank conditions are left out."""
    return " && ".join(f"({text}\n)" for text in conditions if text.strip()) or "true"


def clauses(expression: str) -> list[str]:
    """Splits at each `&&` that binds the whole, which the library cannot do."""
    text = expression.strip()
    depth, cuts, enclosed = 0, [], text.startswith("(")
    for token in _STRUCTURE.finditer(text):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        enclosed = enclosed and (depth > 0 or token.end() == len(text))
        if depth == 0 and token[0] in ("||", "?"):
            return [text]
        if depth == 0 and token[0] == "&&":
            cuts.append(token.start())
    if enclosed:
        return clauses(text[1:-1])
    ends = zip([-2, *cuts], [*cuts, len(text)], strict=True)
    return (
        [part for start, end in ends for part in clauses(text[start + 2 : end])] if cuts else [text]
    )


def runaways(texts: dict[str, str]) -> frozenset[str]:
    """Those of an ad's expressions that could take for ever to evaluate, or read this host.

    Forty lines of `A2 = A1 + A1` are enough, and the library cannot be interrupted.
    """
    lengths: dict[str, int] = {}

    def expanded_length(name: str, depth: int) -> int:
        if name not in lengths:
            lengths[name] = MAX_EXPANDED_LENGTH  # what a cycle finds
            text = texts[name]
            if depth < MAX_DEPTH and not _hides_references(text):
                lengths[name] = length_of(text, depth + 1)
        return lengths[name]

    def length_of(text: str, depth: int) -> int:
        if depth > MAX_DEPTH:
            return MAX_EXPANDED_LENGTH
        used = sum(expanded_length(name, depth) for name in references(text) if name in texts)
        repeated = sum(length_of(body, depth + 1) for body in _loop_bodies(text))
        return len(text) + used + LOOP_ROUNDS * repeated

    return frozenset(name for name in texts if expanded_length(name, 0) >= MAX_EXPANDED_LENGTH)


def is_costly_to_project(texts: dict[str, str]) -> bool:
    """Whether a schedd would take long to follow the references among an ad's expressions.

    It remembers none that it has followed, but it stops at a cycle and does not look into `eval`.
    """
    steps: dict[str, int] = {}

    def steps_from(name: str, depth: int) -> int:
        if name not in steps:
            steps[name] = 0  # what a cycle finds
            used = [other for other in references(texts[name]) if other in texts]
            followed = (steps_from(other, depth + 1) for other in used)
            steps[name] = 1 + sum(followed) if depth < MAX_DEPTH else MAX_REFERENCE_STEPS
        return steps[name]

    return any(steps_from(name, 0) >= MAX_REFERENCE_STEPS for name in texts)


@lru_cache(maxsize=4096)
def _hides_references(expression: str) -> bool:
    code = _code(expression)
    nested = len(_NESTED_EXPRESSION.findall(code))
    return bool(_UNFORESEEABLE.search(code)) or nested > MAX_NESTED_EXPRESSIONS


@lru_cache(maxsize=4096)
def _loop_bodies(expression: str) -> list[str]:
    """The first argument of each outermost call that evaluates it once for every ad of a list."""
    code, bodies, end = _code(expression), [], 0
    while call := _LOOP.search(code, end):
        depth, end = 0, call.end()
        while end < len(code) and (depth or code[end] not in ",)"):
            depth += (code[end] in "([{") - (code[end] in ")]}")
            end += 1
        bodies.append(code[call.end() : end])
    return bodies


def _code(expression: str) -> str:
    def emptied(quoted: re.Match[str]) -> str:
        return '""' if quoted[0].startswith('"') else quoted[0].replace('"', "")

    return _QUOTED.sub(emptied, expression).lower()
