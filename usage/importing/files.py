"""Adds one file, a batch at a time. What has been read stays, and reading it again does no harm."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from django.core.exceptions import ValidationError
from django.utils import timezone

from jobs.columns import Labels
from jobs.ingest.observer import Sighting, sighting
from jobs.ingest.poll import attributes_of_jobs
from pools.condor import CondorError, DumpedPool, HistoryBatch, JobKey, Reader, Values, read_history
from pools.dumps import describe_counts
from pools.models import Pool
from pools.values import LABEL_LENGTH
from usage import periods
from usage.accounting.evidence import Trust
from usage.accounting.ledger import open_ledger
from usage.accounting.readings import Reading, plausible
from usage.models import Import

TIME_LIMIT = 24 * 3600
MAX_LISTED = 10

_LEFT_OUT = {
    "queued": "jobs left out because they had not finished: {:,}.",
    "undated": "records left out because no date in them is a past Unix time in seconds: {:,}.",
    "unnamed": "records left out because only a GlobalJobId shows whether they are new: {:,}.",
}


def new_import(pool: Pool, name: str, size_bytes: int, added_by: str = "") -> Import:
    if pool.kind != Pool.Kind.LIVE:
        raise ValidationError(f"{pool} is a {pool.kind} pool. History is added to live pools.")
    name = name.encode(errors="replace").decode()[:LABEL_LENGTH]
    return Import.objects.create(pool=pool, name=name, size_bytes=size_bytes, added_by=added_by)


def add_file(file: Import, path: Path) -> Iterator[None]:
    """Yields whenever `file` has been saved with its progress."""
    reading = _FileReading(file)
    try:
        with Reader(DumpedPool(), TIME_LIMIT) as reader:
            for batch in reader.stream(read_history, path.resolve(), attributes_of_jobs(file.pool)):
                reading.add(batch)
                yield
    except CondorError as error:
        file.error = str(error)
    reading.finish()


def describe(file: Import) -> str:
    counts = describe_counts({"finished": file.jobs, "run": file.runs})
    rest = file.jobs + file.runs - file.new_records
    return counts + (f"; {rest:,} added nothing new" if rest else "")


class _FileReading:
    def __init__(self, file: Import) -> None:
        self.file, self.pool = file, file.pool
        self.labels, self.now = Labels.of(self.pool), int(timezone.now().timestamp())
        self.sites = dict(self.pool.machines.values_list("name", "site"))
        self.left_out = Counter[str]()
        self.unreadable = 0
        self.times: dict[str, periods.RecordTimes] = defaultdict(periods.RecordTimes)  # by schedd

    def add(self, batch: HistoryBatch) -> None:
        jobs, runs = self._dated(batch.jobs), self._dated(batch.runs)
        self._note_times(jobs)
        reading = Reading(self.pool.pk, Trust.FILE, self.now)
        reports = [*reading.jobs(jobs), *reading.epochs(runs)]
        with open_ledger(self.pool.pk) as ledger:
            ledger.add_names(reading.names)
            new_records = ledger.add(reports)
        file = self.file
        file.jobs, file.runs = file.jobs + len(jobs), file.runs + len(runs)
        file.new_records += new_records
        for line, name in batch.unreadable[: MAX_LISTED - len(file.warnings)]:
            file.warnings.append(f"line {line}: left out unreadable {name}.")
        self.unreadable += len(batch.unreadable)
        self.left_out.update(batch.left_out)
        file.read_bytes, file.heard_at = batch.read_bytes, timezone.now()
        file.save()

    def finish(self) -> None:
        file = self.file
        if self.unreadable > MAX_LISTED:
            file.warnings.append(f"unreadable attributes left out: {self.unreadable:,}.")
        for kind, words in _LEFT_OUT.items():
            if self.left_out[kind]:
                file.warnings.append(words.format(self.left_out[kind]))
        polled = set(self.pool.schedds.values_list("name", flat=True))
        if polled and (others := sorted(self.times.keys() - polled)):
            names = ", ".join(others[:MAX_LISTED])
            file.warnings.append(f"counted jobs of schedds that the pool does not list: {names}.")
        if not (file.error or file.jobs or file.runs):
            file.error = (
                f"it has no finished job or run to count. {self.pool} is a live pool, which takes "
                "only history. Give other dumps a pool name of their own."
            )
        for schedd, times in self.times.items():
            periods.note_file(self.pool, schedd, times)
        file.ended_at = timezone.now()
        file.save()

    def _dated(self, records: list[tuple[JobKey, Values]]) -> list[Sighting]:
        dated = []
        for key, ad in records:
            row, _ = seen = sighting(key, ad, self.labels, self.now)
            row["site"] = row["site"] or self.sites.get(row["node"])
            times = row["status_since"], row["ended_at"], row["started_at"]
            if any(plausible(time, self.now) for time in times):
                dated.append(seen)
            else:
                self.left_out["undated"] += 1
        return dated

    def _note_times(self, jobs: list[Sighting]) -> None:
        for row, _ in jobs:
            schedd, found, _ = row["global_id"].partition(f"#{row['cluster']}.{row['proc']}#")
            left_at = row["status_since"] or row["ended_at"]
            if found and left_at and (time := int(left_at.timestamp())) <= self.now:
                self.times[schedd[:LABEL_LENGTH]].add(time)
