"""The totals depend on which records have been seen, and on nothing else."""

import random
from collections import Counter
from datetime import datetime
from itertools import accumulate
from zoneinfo import ZoneInfo

import orjson
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jobs.columns import Labels
from jobs.ingest.observer import sighting
from tests.usage.records import DAY, HOUR, Life, at
from usage.accounting import upkeep
from usage.accounting.credits import Amounts
from usage.accounting.evidence import Trust
from usage.accounting.ledger import open_ledger
from usage.accounting.readings import Reading
from usage.accounting.totals import DIMENSIONS
from usage.models import Book, Meter, Total

ZONE = "Europe/Zurich"
BEGIN = at("2026-03-28T00:00Z")  # the clocks change the next day, and then the month
END = BEGIN + 20 * DAY


@st.composite
def lives(draw):
    found = []
    for cluster in range(1, draw(st.integers(1, 3)) + 1):
        steps = draw(st.lists(st.integers(100, 40 * HOUR), min_size=2, max_size=8))
        times = [BEGIN + time for time in accumulate(steps)]
        runs = list(zip(times[::2], times[1::2], strict=False))
        owner = draw(st.sampled_from(['"ann"', '"bob"']))
        found.append(Life(cluster, runs, draw(st.sampled_from([2, 8])), {"Owner": owner}))
    return found


def records_of(life, pool, meter):
    """Every report that a poll or a file could give of it. The last is its history record."""

    def read(how, ad, trust, now):
        values = {name.lower(): orjson.loads(str(value)) for name, value in ad.items()}
        seen = sighting((life.cluster, 0, values["globaljobid"]), values, Labels.of(pool), now)
        return next(how(Reading(pool.pk, trust, now, meter * (trust == Trust.POLL), now), [seen]))

    for number, (start, end) in enumerate(life.runs):
        for now in (start + 1, (start + end) // 2):
            yield read(Reading.jobs, life.running(number, now - start), Trust.POLL, now)
        yield read(Reading.epochs, life.epoch(number), Trust.FILE, END)
        if number < len(life.runs) - 1:
            yield read(Reading.jobs, life.evicted(number), Trust.POLL, end + 1)
    for trust in (Trust.POLL, Trust.FILE):
        yield read(Reading.jobs, life.finished(), trust, END)


def totals_after(pool, meter, batches, times, recount_at=None):
    with transaction.atomic():
        for number, (batch, time) in enumerate(zip(batches, times, strict=True)):
            with open_ledger(pool.pk) as ledger:
                ledger.advance(meter, time)
                ledger.add(batch)
            if number == recount_at:
                upkeep.begin_recount(pool)
                next(upkeep.recount(pool))
        list(upkeep.recount(pool))
        rows = Total.objects.values_list("layer", "day", *DIMENSIONS, *Amounts._fields)
        totals = sorted(rows)
        transaction.set_rollback(True)
    return totals


def test_any_order_repetition_and_splitting_gives_the_same_totals(fake, monkeypatch, request):
    request.getfixturevalue("settings").TIME_ZONE = ZONE
    monkeypatch.setattr(upkeep, "STEP", 1)
    pool = fake.pool
    Book.objects.create(pool=pool)
    meter = Meter.objects.create(pool=pool, counted_to=BEGIN).pk

    @settings(max_examples=30, suppress_health_check=[HealthCheck.too_slow])
    @given(lives(), st.integers(), st.sampled_from([0.3, 0.6, 1]))
    def check(jobs, seed, share):
        chance = random.Random(seed)
        every = [record for life in jobs for record in records_of(life, pool, meter)]
        records = [record for record in every if chance.random() < share]
        expected = totals_after(pool, meter, [records], [END])

        mixed = records + [record for record in records if chance.random() < 0.4]
        chance.shuffle(mixed)
        cuts = sorted(chance.choices(range(len(mixed) + 1), k=4))
        batches = [mixed[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        times = [*sorted(chance.choices(range(BEGIN, END), k=4)), END]
        assert totals_after(pool, meter, batches, times, chance.randrange(10)) == expected
        assert all(amount >= 0 for row in expected for amount in row)
        if share == 1:
            daily = {row[1]: row[2 + len(DIMENSIONS)] for row in expected if row[0] == 0}
            assert daily == core_seconds_by_day(jobs)

    check()


def core_seconds_by_day(jobs):
    days = Counter()
    for life in jobs:
        for start, end in life.runs:
            for hour in range(start - start % HOUR, end, HOUR):
                day = datetime.fromtimestamp(hour, ZoneInfo(ZONE)).toordinal()
                days[day] += life.cores * (min(end, hour + HOUR) - max(start, hour))
    return days
