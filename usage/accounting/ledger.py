"""Adds evidence to the entries, and the difference that it makes to the totals.

Both happen in one transaction, under a lock on the pool's book. So the totals are always the sum
of what the entries give, whoever else is writing and wherever a writer dies.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager

from django.db import transaction

from pools.bulk import insert, upsert
from pools.condor import in_batches
from usage.accounting import totals
from usage.accounting.credits import Cell, Credits, Holding
from usage.accounting.evidence import Evidence
from usage.accounting.readings import Report
from usage.models import Book, Entry, Meter, Name, Rate, RouteEnd

NOTHING, COPIED = Evidence(), Evidence(has_copy=True)


@contextmanager
def open_ledger(pool_id: int) -> Iterator["Ledger"]:
    with transaction.atomic():
        book, _ = Book.objects.select_for_update().get_or_create(pool_id=pool_id)
        ledger = Ledger(book)
        yield ledger
        totals.write(pool_id, ledger.credits)


class Ledger:
    def __init__(self, book: Book) -> None:
        self.book, self.pool_id = book, book.pool_id
        self._meters = dict(Meter.objects.filter(pool=self.pool_id).values_list("pk", "counted_to"))
        self.credits = Credits(book.zone, self._meters)

    def add(self, reports: Iterable[Report]) -> int:
        """Of a few thousand reports, returns how many added to what was known."""
        reports = list(reports)
        aliases, stored = self._read({report.key for report in reports})
        reports = [
            report._replace(key=aliases[report.key]) if report.key in aliases else report
            for report in reports
        ]
        copied = self._copied(reports)
        stored |= self._read(copied - stored.keys())[1]
        entries, news = stored.copy(), 0
        for key, evidence, _, _ in reports:
            before = entries.get(key, NOTHING)
            entries[key] = before.plus(evidence)
            news += entries[key] != before
        for key in copied & entries.keys():
            entries[key] = entries[key].plus(COPIED)
        self._replace(stored, entries)
        return news

    def add_names(self, names: Mapping[int, str]) -> None:
        for ids in in_batches(names):
            known = set(Name.objects.filter(pk__in=ids).values_list("pk", flat=True))
            new = [n for n in ids if n not in known]
            insert(Name, [{"id": n, "pool_id": self.pool_id, "text": names[n]} for n in new])

    def join(self, key: bytes, other: bytes) -> None:
        """Makes one entry of two keys that have turned out to be one job's."""
        aliases, stored = self._read({key, other})
        key, other = aliases.get(key, key), aliases.get(other, other)
        if key == other:
            return
        whole = stored.get(key, NOTHING).plus(stored.get(other, NOTHING))
        self._replace(stored, {key: whole, other: NOTHING})
        alias = {"key": other, "pool_id": self.pool_id, "evidence": b"", "alias_of": key}
        upsert(Entry, [alias], ["key"])

    def advance(self, meter: int, now: int) -> None:
        """Counts a schedd's running jobs up to `now`. It comes before any other change."""
        before = self._meters[meter]
        if now <= before:
            return
        self._meters[meter] = now
        Meter.objects.filter(pk=meter).update(counted_to=now)
        rates = Rate.objects.filter(meter=meter)
        for since, *row in rates.values_list("since", *Cell._fields, *Holding._fields):
            cell, holding = Cell(*row[: len(Cell._fields)]), Holding(*row[len(Cell._fields) :])
            self.credits.add_running(meter, since or before, cell, holding, 1)
        rates.delete()  # `add_running` has given each of them again

    def _read(self, keys: Collection[bytes]) -> tuple[dict[bytes, bytes], dict[bytes, Evidence]]:
        """The keys that stand for others, and the evidence under the rest and under those."""
        aliases, stored = {}, {}
        for batch in in_batches(keys):
            rows = Entry.objects.filter(pk__in=batch).values_list("key", "evidence", "alias_of")
            for key, packed, alias_of in rows:
                if alias_of:
                    aliases[bytes(key)] = bytes(alias_of)
                else:
                    stored[bytes(key)] = Evidence.unpack(bytes(packed))
        if not aliases:
            return aliases, stored
        further, more = self._read(set(aliases.values()))
        return {key: further.get(to, to) for key, to in aliases.items()}, stored | more

    def _copied(self, reports: list[Report]) -> set[bytes]:
        """The originals of the routes of which both ends are known, whichever came first."""
        ends = {(r.route, r.key): r.is_copy for r in reports if r.route is not None}
        if not ends:
            return set()
        rows = [
            {"route": route, "entry": key, "pool_id": self.pool_id, "is_copy": is_copy}
            for (route, key), is_copy in ends.items()
        ]
        upsert(RouteEnd, rows, ["route", "entry"])
        known = RouteEnd.objects.filter(route__in={route for route, _ in ends})
        whole = known.filter(is_copy=False, route__in=known.filter(is_copy=True).values("route"))
        return set(map(bytes, whole.values_list("entry", flat=True)))

    def _replace(self, stored: dict[bytes, Evidence], entries: dict[bytes, Evidence]) -> None:
        rows, recounted_to = [], self.book.recounted_to
        for key, evidence in sorted(entries.items()):
            if evidence == (before := stored.get(key, NOTHING)):
                continue
            rows.append({"key": key, "pool_id": self.pool_id, "evidence": evidence.pack()})
            if recounted_to is None or key <= bytes(recounted_to):
                self.credits.add_job(before, -1)
                self.credits.add_job(evidence)
        upsert(Entry, rows, ["key"])
