"""Splits a file of any length into ads, a piece of its text at a time."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import webencodings

from pools.condor.sources.dumps.records import GZIP
from pools.condor.sources.dumps.syntax import SPLITTERS, DumpError, WrittenAd, syntax_of, uncoloured

PIECE = 2**20  # characters
LONGEST_PIECE = 32 * 2**20
DAMAGED = "from here on, the gzipped file is cut off or damaged"


class Seam(NamedTuple):
    """Where a text can be cut between two ads, and what makes both of its parts whole."""

    pattern: re.Pattern[str]
    closing: str = ""
    opening: str = ""


class Unpacked:
    """A file's bytes, gunzipped if need be, as far as they go."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP) else file
        self.is_cut_off = False

    def __iter__(self) -> Iterator[bytes]:
        try:
            yield from iter(partial(self._file.read1, PIECE // 4), b"")
        except EOFError:
            self.is_cut_off = True


def streamed_ads(file: io.BufferedReader) -> Iterator[WrittenAd]:
    unpacked = Unpacked(file)
    chunks, first_line = _text_of(unpacked), 1
    text = _extended("", chunks, 2 * PIECE, first_line)
    if unpacked.is_cut_off and "\n" not in text.strip():
        raise DumpError(first_line, DAMAGED)
    syntax = syntax_of(text)
    seam = _seam(syntax, text)
    # The last piece is never short, since an ad that is cut off is told by the one before it.
    while len(text) >= 2 * PIECE:
        if cut := seam.pattern.search(text, PIECE):
            yield from _split(syntax, text[: cut.end()] + seam.closing, first_line)
            first_line += text.count("\n", 0, cut.end())
            text = _extended(seam.opening + text[cut.end() :], chunks, 2 * PIECE, first_line)
        elif len(text) > LONGEST_PIECE:
            limit = f"{LONGEST_PIECE // 2**20} MB"
            raise DumpError(first_line, f"no line in the next {limit} begins another ad")
        elif (longer := _extended(text, chunks, len(text) + PIECE, first_line)) != text:
            text = longer
        else:
            break
    if unpacked.is_cut_off:
        if whole := max((cut.end() for cut in seam.pattern.finditer(text)), default=0):
            yield from _split(syntax, text[:whole] + seam.closing, first_line)
        raise DumpError(first_line + text.count("\n", 0, whole), DAMAGED)
    yield from _split(syntax, text, first_line)


def _text_of(unpacked: Unpacked) -> Iterator[str]:
    chunks, _ = webencodings.iter_decode(unpacked, "utf-8")
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    yield from map(newlines.decode, chunks)
    yield newlines.decode("", final=True)


def _extended(text: str, chunks: Iterator[str], length: int, first_line: int) -> str:
    """To that length, unless the file ends sooner."""
    try:
        while len(text) < length and (chunk := next(chunks, None)) is not None:
            text = uncoloured(text + chunk)  # a code may span two chunks
    except (gzip.BadGzipFile, zlib.error):
        raise DumpError(first_line, DAMAGED) from None
    return text


def _seam(syntax: str, text: str) -> Seam:
    if syntax == "long":
        return Seam(re.compile(r"\n(?:\*\*\*.*|[ \t]*)\n"))
    if syntax == "xml":
        return Seam(re.compile(r"\n</c>\n"), "</classads>", "<classads>")
    ad, in_list = ("{}", "[]") if syntax == "json" else ("[]", "{}")
    opens, closes = map(re.escape, ad)
    # An ad inside an ad is indented further than the first ad of the file.
    first = re.search(rf"^([ \t]*){opens}", text, re.MULTILINE)
    pattern = re.compile(rf"{closes}[\s,]*\n(?={first[1] if first else ''}{opens})")
    start = re.search(r"^[ \t]*([{[])", text, re.MULTILINE)
    return Seam(pattern, *reversed(in_list)) if start and start[1] in in_list else Seam(pattern)


def _split(syntax: str, text: str, first_line: int) -> Iterator[WrittenAd]:
    before = first_line - 1
    try:
        for ad in SPLITTERS[syntax](text):
            ad.line += before
            ad.unreadable = [(line + before, name) for line, name in ad.unreadable]
            yield ad
    except DumpError as error:
        raise DumpError(error.line + before, error.cause) from None
