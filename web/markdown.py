"""GitHub Markdown in which other people's text stays text."""

import re
from collections.abc import Iterable, Sequence


def text(value: object) -> str:
    # An underscore inside a word is no markup, and attribute names are full of them.
    return re.sub(r"[\\`*\[\]<>|~&#@$!]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(str(value).split()))


def code(value: object) -> str:
    """Also keeps GitHub from making links and mentions of it."""
    content = re.sub(r"\\*\|", r"\\|", " ".join(str(value).split())).replace("`", "'")
    return f"`{content}`" if content else ""


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already."""
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
