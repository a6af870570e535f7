import json
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from pools.models import Pool
from portal.management.base import PortalCommand
from usage.accounting.totals import DIMENSIONS
from usage.figures import FIGURES
from usage.forms import ReportForm
from usage.serializers import UsageRowSerializer, report_document
from web.export import csv_lines
from web.templatetags.web import label

TABLE = ("core_hours", "gpu_hours", "cpu_hours", "lost_core_hours", "estimated_core_hours", "jobs")


class Command(PortalCommand):
    help = "Prints who used how much between two days, both included."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--pool", metavar="NAME")
        parser.add_argument("--by", choices=DIMENSIONS, help="default: owner")
        parser.add_argument("--from", metavar="DATE", help="default: 29 days before the last")
        parser.add_argument("--to", metavar="DATE", help="default: today")
        parser.add_argument("--span", choices=ReportForm.presets, help="in place of two dates")
        for name in DIMENSIONS:
            parser.add_argument(f"--{name}", metavar="NAME", help=f"only this {name}")
        parser.add_argument("--kind", choices=["jobs", "pilots"], help="default: jobs")
        parser.add_argument("--figure", choices=FIGURES, metavar="FIELD", help="to rank rows by")
        parser.add_argument("--format", choices=["table", "csv", "json"], default="table")

    def handle(self, *, pool: str | None, **options: Any) -> None:
        form = ReportForm(Pool.choose(pool), options)
        for name, errors in form.errors.items():
            raise CommandError(f"--{name}: {errors[0]}")
        document = report_document(form)
        if options["format"] == "json":
            self.stdout.write(json.dumps(document, indent=2))
            return
        if options["format"] == "csv":
            header = list(UsageRowSerializer().fields)
            for lines in csv_lines(header, ([row[n] for n in header] for row in document["rows"])):
                self.stdout.write(lines, ending="")
        else:
            self.stdout.write(_table(document))
        for note in document["notes"]:
            self.note(note)
        for gap in document["gaps"]:
            self.note("A gap in the history of {schedd}: {starts_at} to {ends_at}.".format(**gap))


def _table(document: dict[str, Any]) -> str:
    rows = [*document["rows"], document["total"] | {"name": "Total"}]
    lines = [[document["by"], *TABLE]]
    lines += [[_printable(label(row["name"])), *(_cell(row[n]) for n in TABLE)] for row in rows]
    name_width, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    heading = "{pool}, {first_day} to {last_day} ({time_zone})\n".format(**document)
    return heading + "\n".join(
        "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)])
        for name, *cells in lines
    )


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:,.2f}" if isinstance(value, float) else f"{value:,}"


def _printable(name: str) -> str:
    return name if name.isprintable() else ascii(name)
