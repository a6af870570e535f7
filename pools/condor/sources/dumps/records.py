"""Turns a dump file into its stored form: gzipped JSON lines of `Record`, without secrets."""

import gzip
import hashlib
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import classad2
import orjson
import webencodings

from pools.condor.ads.ad import Ad
from pools.condor.ads.ids import COMPLETED, REMOVED, JobKey, stamp_status
from pools.condor.sources.base import CondorError, Source
from pools.condor.sources.dumps.attributes import Attribute, from_new
from pools.condor.sources.dumps.syntax import DumpError, WrittenAd, split

Kind = Literal["queued", "finished", "run", "factory", "slot", "other"]

MAX_WARNINGS = 10
_PLAUSIBLE_TIMES = range(10**8, 2**32)
_TIMES = (
    "enteredcurrentstatus",
    "completiondate",
    "jobcurrentstartdate",
    "qdate",
    "lastheardfrom",
    "mycurrenttime",
    "epochwritedate",
)
_HEADING = (  # all that it takes to file an ad
    *("mytype", "name", "state", "servertime", *_TIMES),
    *("clusterid", "procid", "globaljobid", "jobstatus", "jobmaterializenextprocid"),
    *("epochadtype", "numshadowstarts"),
)
# The oldest epoch files name no type, and have the time only here.
_EPOCH_FOOTER = re.compile(
    r"\*\*\* (?:(?P<type>[A-Z]+) )?ClusterId=.* RunInstanceI[dD]=.* CurrentTime=(?P<time>\d+)"
)
GZIP = b"\x1f\x8b"


class Record(NamedTuple):
    kind: Kind
    name: str  # of the slot, or of the job's schedd
    key: JobKey | None
    stamp: int  # of a run, its NumShadowStarts
    time: int  # when the ad was printed, as near as it says
    has_server_time: bool
    text: str


@dataclass
class ParsedDump:
    content: bytes = b""
    digest: str = ""  # of the ads alone, so that a renamed copy is the same dump
    counts: Counter[Kind] = field(default_factory=Counter)
    taken_at: int | None = None
    unreadable: int = 0
    warnings: list[str] = field(default_factory=list)


def parse_dump(source: Source, path: Path, name: str, limit_mb: int) -> ParsedDump:
    """`name` is the file's name to its owner, and names the schedd of jobs that do not."""
    dump, content, digest = ParsedDump(), io.BytesIO(), hashlib.sha256()
    server_time = newest = 0
    ad = None
    try:
        text, _ = webencodings.decode(_unpacked(path, name, limit_mb), "utf-8")
        with gzip.GzipFile(fileobj=content, mode="wb", compresslevel=2, mtime=0) as archive:
            for written in split(text):
                in_footer = epoch_type_in_footer(written)
                ad = Ad(_heading(written), ad)
                record = _record(ad, written, name, in_footer)
                archive.write(orjson.dumps(tuple(record)) + b"\n")
                digest.update((written.schedd + record.text).encode())
                dump.counts[record.kind] += 1
                server_time = max(server_time, _time(ad, "servertime"))
                newest = max(newest, record.time)
                dump.unreadable += len(written.unreadable)
                for line, attribute in written.unreadable[: MAX_WARNINGS - len(dump.warnings)]:
                    dump.warnings.append(f"{name}, line {line}: left out unreadable {attribute}")
    except DumpError as error:
        raise CondorError(f"{name}, {error}.") from None
    except OSError as error:
        raise CondorError(f"{name}: {error.strerror}.") from None
    dump.content, dump.digest = content.getvalue(), digest.hexdigest()
    dump.taken_at = server_time or newest or None
    return dump


def records(path: Path) -> Iterator[Record]:
    with gzip.open(path) as archive:
        for line in archive:
            kind, name, key, *rest = orjson.loads(line)
            yield Record(kind, name, key and tuple(key), *rest)


def _unpacked(path: Path, name: str, limit_mb: int) -> bytes:
    content = path.read_bytes()
    if not content.startswith(GZIP):
        return content
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limit_mb * 2**20 + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise CondorError(f"{name}: the gzipped file is cut off or damaged.") from None
    if len(content) > limit_mb * 2**20:
        raise CondorError(
            f"{name}: unpacked, it is too large; the limit is {limit_mb} MB. "
            "Split the file, or raise PORTAL_MAX_DUMP_MB."
        )
    return content


def _heading(written: WrittenAd) -> classad2.ClassAd:
    """The whole ad only if one of those attributes is an expression, which may refer to any."""
    attributes = [written.attributes[name] for name in _HEADING if name in written.attributes]
    if not all(attribute.is_literal for attribute in attributes):
        attributes = list(written.attributes.values())
    return classad2.ClassAd(ad_text(attributes))


def ad_text(attributes: Iterable[Attribute]) -> str:
    return "[" + ";".join([attribute.text for attribute in attributes if attribute.text]) + "]"


def _record(ad: Ad, written: WrittenAd, file_name: str, epoch_type: str | None) -> Record:
    text = ad_text(map(written.attributes.__getitem__, sorted(written.attributes)))
    time = _time(ad, "servertime") or max(_time(ad, name) for name in _TIMES)
    exact = bool(_time(ad, "servertime"))
    my_type = str(ad.value("mytype") or "").lower()

    if my_type == "machine" or (not my_type and "name" in ad and "state" in ad):
        if not ad.value("name"):
            raise DumpError(written.line, "this slot has no Name; is the file cut off?")
        return Record("slot", str(ad.value("name")), None, 0, time, exact, text)
    if my_type not in ("", "job", "cluster") and not ("procid" in ad and "jobstatus" in ad):
        return Record("other", "", None, 0, time, exact, text)
    epoch_type = epoch_type or epoch_type_of(ad)
    if epoch_type not in (None, "EPOCH"):
        return Record("other", "", None, 0, time, exact, text)

    global_id = str(ad.value("globaljobid") or "")
    schedd = global_id.partition("#")[0] if "#" in global_id else ""
    schedd = (schedd or written.schedd or file_name)[:255]
    if key := ad.job_key(schedd):
        if epoch_type:
            number = ad.value("numshadowstarts")
            return Record(
                "run", schedd, key, number if type(number) is int else 0, time, exact, text
            )
        kind: Kind = "finished" if stamp_status(ad.stamp()) in (REMOVED, COMPLETED) else "queued"
        return Record(kind, schedd, key, ad.stamp(), time, exact, text)
    if "clusterid" in ad and "jobmaterializenextprocid" in ad:
        return Record("factory", schedd, None, 0, time, exact, text)
    raise DumpError(
        written.line,
        "this ad is neither a job (ClusterId and ProcId) nor a daemon's (MyType). "
        "Is the file cut off, or is there an empty line inside an ad?",
    )


def epoch_type_in_footer(written: WrittenAd) -> str | None:
    """Also gives the ad the footer's time, if it has none."""
    footer = _EPOCH_FOOTER.match(written.footer)
    if footer and "epochwritedate" not in written.attributes:
        written.add(written.line, from_new(f"EpochWriteDate = {footer['time']}"))
    return footer["type"] if footer else None


def epoch_type_of(ad: Ad) -> str | None:
    """Before HTCondor 24.10 only the footer says. A transfer's record has no JobStatus."""
    if not _time(ad, "epochwritedate"):
        return None
    return str(ad.value("epochadtype") or ("EPOCH" if "jobstatus" in ad else "transfer")).upper()


def _time(ad: Ad, name: str) -> int:
    value = ad.value(name)
    return value if type(value) is int and value in _PLAUSIBLE_TIMES else 0
