"""Splits the text of a dump into ads. The library's own splitter loses ads and lines in silence."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import classad2

from pools.condor.expressions import ATTRIBUTE_NAME, parses

_ASSIGNMENT = re.compile(rf"\s*({ATTRIBUTE_NAME.pattern}(?:\.\w+)*)\s*=(?![=?!])\s*(.*)")
_BANNER = re.compile(r"^\s*-- (?:Schedd|Submitter): (\S+)", re.MULTILINE)
_START = re.compile(
    rf"^[ \t]*(?:(?P<xml><\?xml|<classads>|<c>)|(?P<json>\[\s*(?:[{{\]]|\Z)|\{{\s*\")"
    rf"|(?P<long>{ATTRIBUTE_NAME.pattern}[ \t]*=))",
    re.MULTILINE,
)
_JSON_START = re.compile(r"^[ \t]*(?=\[\s*(?:[{\]]|\Z)|\{)", re.MULTILINE)
_JSON_GAP = re.compile(r"[\s,]*")
_XML_TAG = re.compile(r"<(/?)(c|classads|a)(?: n=\"([^\"]*)\")?>")

# An unfinished last ad is cut off if it stops this many attributes short of the one before.
CUT_OFF_ATTRIBUTES = 5


class DumpError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


@dataclass
class WrittenAd:
    line: int
    schedd: str  # from the banner above it, if any
    classad: classad2.ClassAd = field(default_factory=classad2.ClassAd)
    unreadable: list[tuple[int, str]] = field(default_factory=list)  # line and attribute


def split(text: str) -> Iterator[WrittenAd]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    start = _START.search(text)
    if start is None or "\0" in text[: start.end()]:
        raise DumpError(
            1,
            "no ClassAds found. Save the output of condor_q, condor_history or condor_status "
            "with -long, -json or -xml, uncompressed",
        )
    splitters = {"xml": _split_xml, "json": _split_json, "long": _split_long}
    return splitters[str(start.lastgroup)](text)


def _split_long(text: str) -> Iterator[WrittenAd]:
    lines = text.split("\n")
    schedd, is_history_file = "", False
    block: dict[str, tuple[int, str, str]] = {}
    previous: list[str] = []
    stray: int | None = None
    for number, line in enumerate(lines, 1):
        if assignment := _ASSIGNMENT.fullmatch(line):
            name, expression = assignment[1], assignment[2].rstrip()
            if stray:
                raise DumpError(stray, "expected `Name = value`; is a long line wrapped?")
            if name.lower() in block and name.lower() in ("procid", "mytype", "name"):
                raise DumpError(number, f"{name} is given twice; put an empty line between ads")
            block[name.lower()] = number, name, expression
        elif line.lstrip().startswith("#") or (number == len(lines) and not line.strip()):
            continue
        elif not line.strip() or line.startswith("***") or _BANNER.match(line):
            if block:
                is_history_file = line.startswith("***")
                yield _long_ad(block, schedd)
                previous, block = list(block), {}
            if banner := _BANNER.match(line):
                schedd = banner[1]
            stray = None
        elif block:
            stray = stray or number
    if block:
        last = _long_ad(block, schedd)
        end = max(number for number, _, _ in block.values())
        broken = stray == len(lines) or any(number == end for number, _ in last.unreadable)
        if broken or is_history_file or _stops_short(list(block), previous):
            raise DumpError(stray or end, "the file is cut off in the middle of an ad")
        yield last


def _stops_short(names: list[str], previous: list[str]) -> bool:
    if names[-1] not in previous:
        return False
    rest = previous[previous.index(names[-1]) + 1 :]
    return len(rest) >= CUT_OFF_ATTRIBUTES and not set(rest) & set(names) and len(names) > 10


def _long_ad(block: dict[str, tuple[int, str, str]], schedd: str) -> WrittenAd:
    ad = WrittenAd(min(number for number, _, _ in block.values()), schedd)
    lines = [f"{name} = {expression}" for _, name, expression in block.values()]
    ad.classad = _parse("\n".join(lines), classad2.ParserType.Old)
    if len(ad.classad) != len(block):
        ad.classad = classad2.ClassAd()
        for (number, name, _), line in zip(block.values(), lines, strict=True):
            _add(ad, number, name, _parse(line, classad2.ParserType.Old))
    # The old-style parser keeps the start of `2 GB` or `1,5` and drops the rest without a word.
    for number, name, expression in block.values():
        if name in ad.classad and not _is_whole(expression):
            del ad.classad[name]
            ad.unreadable.append((number, name))
    return ad


def _is_whole(expression: str) -> bool:
    quoted = expression.startswith('"') and expression.endswith('"')
    return quoted or expression.isdecimal() or parses(expression.removesuffix(";"))


def _split_json(text: str) -> Iterator[WrittenAd]:
    """Reads arrays of ads, one for each schedd, or bare ads, with any banners between them."""
    decoder = json.JSONDecoder(strict=False)
    lines = _LineCounter(text)
    at, schedd = 0, ""
    while start := _JSON_START.search(text, at):
        schedd = _last_banner(text[at : start.end()]) or schedd
        at = start.end()
        in_array = text[at] == "["
        at += in_array
        while True:
            at = _JSON_GAP.match(text, at).end()  # type: ignore[union-attr]
            if text.startswith("]", at) or not (in_array or text.startswith("{", at)):
                break
            line = lines.at(at)
            try:
                attributes, at = decoder.raw_decode(text, at)
                if not isinstance(attributes, dict):
                    raise DumpError(line, "expected a JSON object for each ad")
                yield _json_ad(attributes, line, schedd)
            except json.JSONDecodeError as error:
                cut_off = not text.rstrip().endswith("]")
                cause = "the file is cut off" if cut_off else f"invalid JSON ({error.msg})"
                raise DumpError(error.lineno, cause) from None
            except (RecursionError, ValueError):
                raise DumpError(line, "a value is too large or nested too deeply") from None


def _json_ad(attributes: dict[str, Any], line: int, schedd: str) -> WrittenAd:
    # The library's JSON parser garbles \u escapes, and gives up on the whole ad at one bad value.
    ad = WrittenAd(line, schedd)
    for name, value in attributes.items():
        _add(ad, line, name, _parse(f"[ {_json_attribute(name, value)} ]", classad2.ParserType.New))
    return ad


def _json_attribute(name: str, value: Any) -> str:
    return f"'{name}' = {_json_expression(value)}"


def _json_expression(value: Any) -> str:
    if value is None:
        return "undefined"
    if isinstance(value, list):
        return "{" + ",".join(map(_json_expression, value)) + "}"
    if isinstance(value, dict):
        return "[" + ";".join(_json_attribute(*item) for item in value.items()) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    if value.startswith("/Expr(") and value.endswith(")/"):
        return value[6:-2]
    return str(classad2.quote(value.replace("\0", "").encode(errors="replace").decode()))


def _split_xml(text: str) -> Iterator[WrittenAd]:
    """By pattern, as the tools print banners between documents, and characters that XML forbids."""
    lines = _LineCounter(text)
    depth, schedd, in_document = 0, "", False
    outside = attribute = 0
    ad, name = WrittenAd(0, ""), ""
    for tag in _XML_TAG.finditer(text):
        closing, element = tag[1], tag[2]
        if element == "classads":
            in_document = not closing
        elif element == "a" and depth == 1 and not closing:
            attribute, name = tag.start(), tag[3] or ""
        elif element == "a" and depth == 1:
            # The library knows no other entities than those for <, > and &.
            written = text[attribute : tag.end()].replace("&quot;", '"').replace("&apos;", "'")
            parsed = _parse(f"<c>{written}</c>", classad2.ParserType.XML)
            _add(ad, lines.at(attribute), name, parsed)
        elif element == "c":
            depth += -1 if closing else 1
            if depth < 0:
                raise DumpError(lines.at(tag.start()), "</c> closes no ad")
            if depth == 1 and not closing:
                schedd = _last_banner(text[outside : tag.start()]) or schedd
                ad, attribute = WrittenAd(lines.at(tag.start()), schedd), tag.end()
            elif depth == 0:
                outside = tag.end()
                yield ad
    if depth or in_document:
        raise DumpError(text.rstrip().count("\n") + 1, "the file is cut off")
    if not ad.line and "</classads>" not in text:
        raise DumpError(1, "this XML holds no ClassAds")


def _parse(text: str, syntax: classad2.ParserType) -> classad2.ClassAd:
    try:
        return next(classad2.parseAds(text, syntax), classad2.ClassAd())
    except (classad2.ClassAdException, ValueError):
        return classad2.ClassAd()


def _add(ad: WrittenAd, line: int, name: str, parsed: classad2.ClassAd) -> None:
    if _ASSIGNMENT.fullmatch(f"{name}=") and name.isascii() and list(parsed) == [name]:
        ad.classad[name] = parsed.lookup(name)
    else:
        ad.unreadable.append((line, ascii(name)[1:-1][:80]))


def _last_banner(text: str) -> str:
    return str(next(reversed(_BANNER.findall(text)), ""))


class _LineCounter:
    """Line numbers for offsets that never decrease."""

    def __init__(self, text: str) -> None:
        self._text, self._offset, self._line = text, 0, 1

    def at(self, offset: int) -> int:
        self._line += self._text.count("\n", self._offset, offset)
        self._offset = max(offset, self._offset)
        return self._line
