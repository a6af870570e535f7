"""What can be told about a ClassAd expression from its text, without evaluating it."""

import re
from functools import lru_cache

import classad2

ATTRIBUTE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

# In characters, with every reference written out. The largest honest ones have a few thousand.
MAX_EXPANDED_LENGTH = 200_000
MAX_DEPTH = 100
MAX_NESTED_ATTRIBUTES = 12

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_STRUCTURE = re.compile(rf"{_STRING.pattern}|'(?:[^'\\]|\\.)*'|=\?=|&&|\|\||[?()\[\]{{}}]")
_REFERENCE = re.compile(r"target\.\w+|([a-z_]\w*)\b(?!\()")


@lru_cache(maxsize=4096)
def references(expression: str) -> list[str]:
    """The lower-case names that it may look up in its own ad, with repeats."""
    return [name for name in _REFERENCE.findall(_code(expression)) if name]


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
    """Those of an ad's expressions that could take for ever to evaluate.

    Forty lines of `A2 = A1 + A1` are enough, and the library cannot be interrupted.
    """
    lengths: dict[str, int] = {}

    def expanded_length(name: str, depth: int) -> int:
        if name not in lengths:
            lengths[name] = MAX_EXPANDED_LENGTH  # what a cycle finds
            text = texts[name]
            if depth < MAX_DEPTH and not _hides_references(text):
                used = [other for other in references(text) if other in texts]
                lengths[name] = len(text) + sum(expanded_length(n, depth + 1) for n in used)
        return lengths[name]

    return frozenset(name for name in texts if expanded_length(name, 0) >= MAX_EXPANDED_LENGTH)


@lru_cache(maxsize=4096)
def _hides_references(expression: str) -> bool:
    code = _code(expression)
    return re.search(r"\beval\w*\(", code) is not None or code.count(" = ") > MAX_NESTED_ATTRIBUTES


def _code(expression: str) -> str:
    return _STRING.sub('""', expression).lower()
