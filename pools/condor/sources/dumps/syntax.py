"""Splits the text of a dump into ads. The library's own splitter loses ads and lines in silence."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pools.condor.sources.dumps.attributes import (
    NAME,
    QUOTED_NAME,
    STRING,
    Attribute,
    from_json,
    from_long,
    from_new,
    from_xml,
)

_BANNER = re.compile(r"^\s*-- (?:Schedd|Submitter): (\S+)", re.MULTILINE)
_NO_JOBS = re.compile(r"(?:\s++|-- (?:Schedd|Submitter): .*+|All queues are empty\.?)*+")
_NEW_AD = rf"\[\s*'?{NAME.pattern}'?\s*="
_START = re.compile(
    rf"^[ \t]*(?:(?P<xml><\?xml|<classads>|<c>)|(?P<json>\[\s*(?:[{{\]]|\Z)|\{{\s*\")"
    rf"|(?P<new>(?:\{{\s*)?{_NEW_AD})|(?P<long>{NAME.pattern}[ \t]*=))",
    re.MULTILINE,
)
_JSON_START = re.compile(r"^[ \t]*(?=\[\s*(?:[{\]]|\Z)|\{)", re.MULTILINE)
_NEW_START = re.compile(rf"^[ \t]*(?=\{{|{_NEW_AD})", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_GAP = re.compile(r"[\s,]*")
_NEW_PUNCTUATION = re.compile(rf"""(?:[^][;"']++|{STRING}|{QUOTED_NAME})*+([][;])""")
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?|true|false")
_IDS = ("clusterid", "procid", "jobstatus")
# An attribute with no ad inside it is taken in one piece.
_XML_TAG = re.compile(
    r'<a n="([^"]*)">(?:[^<]++|<(?!/?[ac][ >]))*+</a>|<(/?)(c|classads|a)(?: n="([^"]*)")?>'
)

# An unfinished last ad is cut off if it stops this many attributes short of the one before.
CUT_OFF_ATTRIBUTES = 5


class DumpError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line, self.cause = line, cause


@dataclass
class WrittenAd:
    line: int
    schedd: str  # from the banner above it, if any
    attributes: dict[str, Attribute] = field(default_factory=dict)  # by lower-case name
    unreadable: list[tuple[int, str]] = field(default_factory=list)  # line and attribute
    footer: str = ""  # the `***` line that follows it in a history file

    def add(self, line: int, attribute: Attribute) -> None:
        self.attributes[attribute.key] = attribute
        if not attribute.is_readable:
            self.unreadable.append((line, attribute.name))


def split(text: str) -> Iterator[WrittenAd]:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = uncoloured(text)
    return SPLITTERS[syntax_of(text)](text)


def uncoloured(text: str) -> str:
    """Without the codes that `grep --color` or `jq -C` print for a terminal."""
    return _COLOUR.sub("", text) if "\x1b" in text else text


def syntax_of(text: str) -> str:
    if _NO_JOBS.fullmatch(text):
        raise DumpError(
            1,
            "the file is empty. HTCondor's tools print no ads for an empty queue, and none when "
            "they fail. Leave this file out",
        )
    start = _START.search(text)
    if start is None or "\0" in text[: start.end()]:
        raise DumpError(
            1,
            "no ClassAds found. Save the output of condor_q, condor_history or condor_status "
            "with -long, -json or -xml, as it is or gzipped",
        )
    return str(start.lastgroup)


def _split_long(text: str) -> Iterator[WrittenAd]:
    lines = text.split("\n")
    ad, previous = WrittenAd(0, ""), WrittenAd(0, "")
    end = stray = 0  # the ad's last line, and one after that which is no assignment
    for number, attribute in enumerate(map(from_long, lines), 1):
        if attribute:
            if stray:
                raise DumpError(stray, "expected `Name = value`; is a long line wrapped?")
            if attribute.key in ad.attributes and attribute.key in ("procid", "mytype", "name"):
                raise DumpError(
                    number, f"{attribute.name} is given twice; put an empty line between ads"
                )
            ad.add(number, attribute)
            ad.line, end = ad.line or number, number
            continue
        line = lines[number - 1]
        if line.lstrip().startswith("#") or (number == len(lines) and not line.strip()):
            continue
        if (banner := _BANNER.match(line)) or not line.strip() or line.startswith("***"):
            if ad.attributes:
                ad.footer = line if line.startswith("***") else ""
                yield (previous := ad)
            ad, stray = WrittenAd(0, banner[1] if banner else ad.schedd), 0
        elif ad.attributes:
            stray = stray or number
    if ad.attributes:
        broken = stray == len(lines) or any(number == end for number, _ in ad.unreadable)
        if broken or previous.footer or _stops_short([*ad.attributes], [*previous.attributes]):
            raise DumpError(stray or end, "the file is cut off in the middle of an ad")
        yield ad


def _stops_short(names: list[str], previous: list[str]) -> bool:
    if names[-1] not in previous:
        return False
    rest = previous[previous.index(names[-1]) + 1 :]
    return len(rest) >= CUT_OFF_ATTRIBUTES and not set(rest) & set(names) and len(names) > 10


def _split_new(text: str) -> Iterator[WrittenAd]:
    """What `-long:new` prints: `[ A = 1; B = 2 ]` for each ad, bare or in a list between braces."""
    lines = _LineCounter(text)
    at, schedd = 0, ""
    while start := _NEW_START.search(text, at):
        schedd = _last_banner(text[at : start.end()]) or schedd
        in_list = text[start.end()] == "{"
        at = _past_gap(text, start.end() + in_list)
        while text.startswith("[", at):
            ad = WrittenAd(lines.at(at), schedd)
            at = _past_gap(text, _read_new_ad(ad, text, at + 1, lines))
            yield ad
        if in_list and not text.startswith("}", at):
            cause = "expected an ad or `}`" if at < len(text) else "the file is cut off"
            raise DumpError(lines.at(at), cause)


def _read_new_ad(ad: WrittenAd, text: str, at: int, lines: "_LineCounter") -> int:
    """From inside its opening bracket. Returns the offset after its closing one."""
    depth, start = 1, at
    while depth:
        if not (mark := _NEW_PUNCTUATION.match(text, at)):
            raise DumpError(ad.line, "the file is cut off, or this ad has a stray quote or bracket")
        at = mark.end()
        depth += (mark[1] == "[") - (mark[1] == "]")
        if depth == 0 or (depth == 1 and mark[1] == ";"):
            if assignment := text[start : at - 1].strip():
                ad.add(lines.at(at), from_new(assignment))
            start = at
    return at


def _past_gap(text: str, at: int) -> int:
    return _GAP.match(text, at).end()  # type: ignore[union-attr]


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
            at = _past_gap(text, at)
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


def _json_ad(values: dict[str, Any], line: int, schedd: str) -> WrittenAd:
    attributes = from_json(_with_integers_restored(values))
    unreadable = [(line, attribute.name) for attribute in attributes if not attribute.is_readable]
    return WrittenAd(line, schedd, {each.key: each for each in attributes}, unreadable)


def _with_integers_restored(values: dict[str, Any]) -> dict[str, Any]:
    """Other tools turn 7 into 7.0 or "7". In an ad that has no integer left, they did it to all."""
    if all(type(values.get(name)) is int for name in ("ClusterId", "ProcId", "JobStatus")):
        return values
    texts = not {int, float} & set(map(type, values.values()))
    values = {
        name: json.loads(value)
        if type(value) is str and (texts or name.lower() in _IDS) and _JSON_NUMBER.fullmatch(value)
        else value
        for name, value in values.items()
    }
    reals = int not in map(type, values.values())
    return {
        name: int(value)
        if type(value) is float
        and (reals or name.lower() in _IDS)
        and value.is_integer()
        and abs(value) < 2**53
        else value
        for name, value in values.items()
    }


def _split_xml(text: str) -> Iterator[WrittenAd]:
    """By pattern, as the tools print banners between documents, and characters that XML forbids."""
    lines = _LineCounter(text)
    depth, schedd, in_document = 0, "", False
    outside = attribute = 0
    ad, name = WrittenAd(0, ""), ""
    for tag in _XML_TAG.finditer(text):
        flat, closing, element, opened = tag.groups()
        if element is None:
            if depth == 1:
                ad.add(lines.at(tag.start()), from_xml(flat, tag[0]))
        elif element == "classads":
            in_document = not closing
        elif element == "a" and depth == 1 and not closing:
            attribute, name = tag.start(), opened or ""
        elif element == "a" and depth == 1:
            ad.add(lines.at(attribute), from_xml(name, text[attribute : tag.end()]))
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


SPLITTERS = {"xml": _split_xml, "json": _split_json, "new": _split_new, "long": _split_long}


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
