"""Polls a sample pool through two simulated days, with one day kept, and compares their ends."""

import argparse
import json
import sys
from contextlib import ExitStack

from benchmarks.measure import Report, new_portal

DAYS = """
import json
from datetime import timedelta
from unittest import mock
from django.apps import apps
from django.utils import timezone
from portal import cycle

start, sizes = timezone.now(), []
for minute in range(0, 2 * 1440 + 1, {minutes}):
    with mock.patch.object(timezone, "now", lambda: start + timedelta(minutes=minute)):
        cycle.run_cycle(Pool.objects.get())
        if minute % 60 == 0:
            cycle.expire()
    if minute and minute % 1440 == 0:
        sizes.append({{m._meta.label: m._base_manager.count() for m in apps.get_models()}})
print(json.dumps(sizes))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--minutes", type=int, default=30, choices=(1, 5, 10, 30, 60), help="between polls"
    )
    report = Report()
    with ExitStack() as stack:
        portal = new_portal(stack, postgresql=False)
        portal.environment |= {"PORTAL_KEEP_FINISHED_DAYS": "1", "PORTAL_KEEP_TREND_DAYS": "1"}
        portal.run("sample", "--jobs", 200)
        first, second = json.loads(portal.python(DAYS.format(minutes=parser.parse_args().minutes)))
    for table, rows in second.items():
        if rows > first[table]:
            report.row(table, rows, unit="rows", note=f"{first[table]:,} a day earlier")
    total = sum(first.values()), sum(second.values())
    report.row("All rows, second day over first", total[1] / total[0], 1.1, "times", str(total))
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
