"""Reads a history or epoch history file in batches, without keeping it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import classad2

from pools.condor.ads.ad import Ad
from pools.condor.ads.ids import COMPLETED, KEY_ATTRIBUTES, REMOVED, JobKey, stamp_status
from pools.condor.ads.projection import Values
from pools.condor.sources.base import CondorError, Source
from pools.condor.sources.dumps.projection import projected
from pools.condor.sources.dumps.records import ad_text, epoch_type_in_footer, epoch_type_of
from pools.condor.sources.dumps.streaming import streamed_ads
from pools.condor.sources.dumps.syntax import DumpError, WrittenAd

BATCH = 2_000

LeftOut = Literal["queued", "unnamed", "other"]


@dataclass
class HistoryBatch:
    jobs: list[tuple[JobKey, Values]] = field(default_factory=list)
    runs: list[tuple[JobKey, Values]] = field(default_factory=list)
    left_out: Counter[LeftOut] = field(default_factory=Counter)
    unreadable: list[tuple[int, str]] = field(default_factory=list)  # line and attribute
    read_bytes: int = 0  # of the file, so far


def read_history(source: Source, path: Path, attributes: tuple[str, ...]) -> Iterator[HistoryBatch]:
    """A fault in the file is raised after the records before it have been given."""
    wanted = {name.lower() for name in (*attributes, *KEY_ATTRIBUTES)}
    wanted |= {"epochadtype", "epochwritedate"}
    batch, ad = HistoryBatch(), None
    try:
        with path.open("rb") as file:
            for number, written in enumerate(streamed_ads(file), 1):
                in_footer = epoch_type_in_footer(written)
                text = projected(ad_text(written.attributes.values()), wanted)
                ad = Ad(classad2.ClassAd(text), ad)
                _add(batch, ad, written, in_footer or epoch_type_of(ad), wanted)
                if number % BATCH == 0:
                    batch.read_bytes = file.tell()
                    yield batch
                    batch = HistoryBatch(read_bytes=batch.read_bytes)
            batch.read_bytes = file.tell()
    except (DumpError, OSError) as error:
        yield batch
        cause = str(getattr(error, "strerror", error))
        raise CondorError(cause if cause.endswith("?") else f"{cause}.") from None
    yield batch


def _add(
    batch: HistoryBatch, ad: Ad, written: WrittenAd, epoch_type: str | None, wanted: set[str]
) -> None:
    batch.unreadable += written.unreadable
    key = ad.job_key("")
    if key is None or epoch_type not in (None, "EPOCH"):
        batch.left_out["other"] += 1
    elif not epoch_type and stamp_status(ad.stamp()) not in (REMOVED, COMPLETED):
        batch.left_out["queued"] += 1
    elif key[2] != ad.value("globaljobid"):
        batch.left_out["unnamed"] += 1
    else:
        values = {name: ad.value(name) for name in ad.shape.names if name in wanted}
        (batch.runs if epoch_type else batch.jobs).append((key, values))
