"""Times the Usage page and its API over a simulated year of a million-job pool."""

import argparse
import sys
from contextlib import ExitStack
from datetime import date, timedelta

from benchmarks.measure import Report, new_portal, page_times, progress
from tests.harness.processes import ROOT

DAYS, WORKFLOW_DAYS, SITES_A_WORKFLOW = 366, 10, 5
GROUPS, OWNERS, SITES = 10, 1_000, 100


def fill(workflows):
    """Runs in the portal. One owner has half of the workflows, and one site a part of each.

    The totals are made in SQL, since a year's jobs would take days to pass through the ledger.
    """
    from django.db import connection, transaction

    from pools.bulk import insert
    from pools.models import Pool
    from usage.accounting.credits import Amounts
    from usage.accounting.readings import name_id
    from usage.accounting.totals import CUTS, DIMENSIONS, layer, month_of
    from usage.models import Name

    pool = Pool.objects.create(name="pool", collector="127.0.0.1:1", polling=False)
    first, names, places = date.today().toordinal() - DAYS + 1, {}, []
    for number in range(workflows * (DAYS + WORKFLOW_DAYS) // WORKFLOW_DAYS):
        owner = number % 2 and number * 7 // 2 % OWNERS
        ends = first + number * WORKFLOW_DAYS // workflows
        for n in range(SITES_A_WORKFLOW):
            site = n and 1 + (owner * 3 + n + (0 if owner else number)) % (SITES - 1)
            whose = f"group{owner % GROUPS}", f"user{owner}", f"task{number}", f"site{site}"
            ids = [name_id(pool.pk, name) for name in whose]
            names |= dict(zip(ids, whose, strict=True))
            places.append((ends, 10**6 + number * 7919 % 10**7, *ids))

    dimensions = [f'"{name}"' for name in DIMENSIONS]
    columns = ", ".join(["pool_id", "layer", "day", *dimensions, *Amounts._fields])
    with transaction.atomic(), connection.cursor() as cursor:
        insert(Name, [{"id": n, "pool_id": pool.pk, "text": text} for n, text in names.items()])
        declared = ", ".join(f"{name} bigint" for name in ("ends", "amount", *dimensions))
        cursor.execute(f"CREATE TEMPORARY TABLE place ({declared})")
        cursor.executemany("INSERT INTO place VALUES (%s, %s, %s, %s, %s, %s)", places)
        cursor.execute("CREATE INDEX place_by_end ON place (ends)")
        for day in range(first, first + DAYS):
            periods = [(False, day + WORKFLOW_DAYS - 1)]
            periods += [(True, month_of(day + 31) + WORKFLOW_DAYS - 2)] * (month_of(day) == day)
            for cut, kept in enumerate(CUTS):
                own = [f'"{name}"' if name in kept else "0" for name in DIMENSIONS]
                sums = ["sum(amount)"] * len(Amounts._fields)
                for monthly, last_end in periods:
                    values = ", ".join(
                        map(str, [pool.pk, layer(cut, monthly, False), day, *own, *sums])
                    )
                    cursor.execute(
                        f"INSERT INTO usage_total ({columns}) SELECT {values} FROM place"
                        f" WHERE ends BETWEEN {day} AND {last_end}"
                        f" GROUP BY {', '.join(name for name in own if name != '0')}"
                    )
        if connection.vendor == "postgresql":
            cursor.execute("ANALYZE")  # which it would have done by itself in a year
        cursor.execute("SELECT count(*) FROM usage_total")
        print(cursor.fetchone()[0])


def queries(workflows):
    # This range has the most days outside whole months.
    month = date.today().replace(day=1)
    worst = f"from={(month - timedelta(days=330)).replace(day=2)}&to={month - timedelta(days=2)}"
    return [
        *(f"span=1y&by={by}" for by in ("group", "owner", "site", "workflow")),
        "span=1y&by=workflow&step=day&page=3",
        f"{worst}&by=workflow",
        "span=30d&by=workflow",
        "span=1y&by=owner&group=group0&step=day",
        "span=1y&by=workflow&owner=user0&step=day",
        "span=1y&by=workflow&site=site0&step=day",
        "span=1y&by=workflow&site=site7&owner=user0",
        "span=1y&by=owner&site=site0&step=day",
        "span=1y&by=site&owner=user0&step=day",
        f"span=1y&by=site&workflow=task{workflows}&step=day",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workflows", type=int, default=2_000, help="that run on each day")
    parser.add_argument("--postgresql", action="store_true", help="instead of SQLite")
    options, report = parser.parse_args(), Report()
    with ExitStack() as stack:
        portal = new_portal(stack, options.postgresql)
        portal.environment["PYTHONPATH"] = str(ROOT)
        progress("Simulating a year")
        rows = portal.python(f"from benchmarks.usage_pages import fill; fill({options.workflows})")
        report.row("Totals stored", int(rows) / 1e6, unit="M")
        urls = [f"/usage/?{query}" for query in queries(options.workflows)]
        urls += [f"/api/v1/usage/?span=1y&by={by}" for by in ("owner", "workflow&limit=100")]
        page_times(portal, report, urls)
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
