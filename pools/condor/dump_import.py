"""Turns a dump file into its stored form: gzipped JSON lines of `Record`, without secrets."""

import gzip
import hashlib
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import orjson
import webencodings

from pools.condor.ads import Ad
from pools.condor.dump_syntax import DumpError, WrittenAd, split
from pools.condor.listing import COMPLETED, REMOVED, stamp_status
from pools.condor.plan import JobKey
from pools.condor.sources import CondorError, Source

Kind = Literal["queued", "finished", "factory", "slot", "other"]

MAX_WARNINGS = 10
_PLAUSIBLE_TIMES = range(10**8, 2**32)
_TIMES = (
    "enteredcurrentstatus",
    "completiondate",
    "jobcurrentstartdate",
    "qdate",
    "lastheardfrom",
    "mycurrenttime",
)


class Record(NamedTuple):
    kind: Kind
    name: str  # of the slot, or of the job's schedd
    key: JobKey | None
    stamp: int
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


def parse_dump(source: Source, path: Path, name: str) -> ParsedDump:
    """`name` is the file's name to its owner, and names the schedd of jobs that do not."""
    dump, content, digest = ParsedDump(), io.BytesIO(), hashlib.sha256()
    server_time = newest = 0
    try:
        text, _ = webencodings.decode(path.read_bytes(), "utf-8")
        with gzip.GzipFile(fileobj=content, mode="wb", compresslevel=3, mtime=0) as archive:
            for written in split(text):
                ad = Ad(written.classad)
                record = _record(ad, written, name)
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


def _record(ad: Ad, written: WrittenAd, file_name: str) -> Record:
    text = "[" + ";".join(f"'{name}'={value}" for name, value in ad.source_text().items()) + "]"
    time = _time(ad, "servertime") or max(_time(ad, name) for name in _TIMES)
    exact = bool(_time(ad, "servertime"))
    my_type = str(ad.value("mytype") or "").lower()

    if my_type == "machine" or (not my_type and "name" in ad and "state" in ad):
        if not ad.value("name"):
            raise DumpError(written.line, "this slot has no Name; is the file cut off?")
        return Record("slot", str(ad.value("name")), None, 0, time, exact, text)
    if my_type not in ("", "job", "cluster") and not ("procid" in ad and "jobstatus" in ad):
        return Record("other", "", None, 0, time, exact, text)

    global_id = str(ad.value("globaljobid") or "")
    schedd = global_id.partition("#")[0] if "#" in global_id else ""
    schedd = (schedd or written.schedd or file_name)[:255]
    if key := ad.job_key(schedd):
        kind: Kind = "finished" if stamp_status(ad.stamp()) in (REMOVED, COMPLETED) else "queued"
        return Record(kind, schedd, key, ad.stamp(), time, exact, text)
    if "clusterid" in ad and "jobmaterializenextprocid" in ad:
        return Record("factory", schedd, None, 0, time, exact, text)
    raise DumpError(
        written.line,
        "this ad is neither a job (ClusterId and ProcId) nor a daemon's (MyType). "
        "Is the file cut off, or is there an empty line inside an ad?",
    )


def _time(ad: Ad, name: str) -> int:
    value = ad.value(name)
    return value if type(value) is int and value in _PLAUSIBLE_TIMES else 0
