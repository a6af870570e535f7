import json
import time
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from pools.models import Pool
from portal.management.base import PortalCommand
from queries import results, running
from queries.forms import QueryForm
from queries.models import Over
from queries.table import csv_rows
from web.export import csv_lines


class Command(PortalCommand):
    help = "Asks every schedd, or the collector, for the ads that meet a ClassAd constraint."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("constraint", help="such as 'JobStatus == 5'; true matches every ad")
        parser.add_argument("--pool", metavar="NAME")
        for option in "--attributes", "--group-by":
            parser.add_argument(option, metavar="NAME", nargs="+", action="extend", default=[])
        over = parser.add_mutually_exclusive_group()
        over.add_argument("--finished", action="store_true", help="look in the job history")
        over.add_argument("--slots", action="store_true", help="look in the slots")
        parser.add_argument("--format", choices=["csv", "json"], default="csv")

    def handle(self, *, pool: str | None, **options: Any) -> None:
        terms = _terms(**options)
        if terms["attributes"] and terms["group_by"]:
            self.note("A grouped result has no column for --attributes.")
        try:
            result = running.admit(Pool.choose(pool), terms, None)
        except running.BusyError as error:
            raise CommandError(error) from None
        running.run(str(result.pk))
        result.refresh_from_db()
        while result.state == "waiting":  # someone else is running the same query
            time.sleep(0.2)
            result.refresh_from_db()
        gaps, rows = results.gaps(result), results.sorted_rows(result)
        if result.state == "failed":
            raise CommandError(" ".join(gaps))
        for note in [*gaps, *(f"No {result.noun} has {name}." for name in result.absent)]:
            self.note(note)
        if options["format"] == "json":
            found = {"rows": results.records(result, rows), "complete": not gaps, "gaps": gaps}
            self.stdout.write(json.dumps(found, indent=2))
        else:
            lines = csv_lines(results.columns(result), csv_rows(result, rows))
            self.stdout.write("".join(lines), ending="")


def _terms(constraint: str, finished: bool, slots: bool, **options: Any) -> dict[str, Any]:
    over = Over.HISTORY if finished else Over.SLOTS if slots else Over.QUEUE
    names = {name: " ".join(options[name]) for name in ("attributes", "group_by")}
    form = QueryForm({"over": over, "constraint": constraint, **names})
    for name, errors in form.errors.items():
        option = "" if name == "constraint" else f"--{name.replace('_', '-')}: "
        raise CommandError(f"{option}{errors[0]}")
    return form.terms
