import time
from argparse import ArgumentParser
from typing import Any

from django.utils import timezone

from pools.models import Pool
from portal.management.base import PortalCommand
from usage.accounting.upkeep import begin_recount, recount
from usage.sample import add_past_usage

PAUSE_SECONDS = 0.1  # SQLite keeps no queue of writers, so polls need a turn between the steps


class Command(PortalCommand):
    help = "Makes the totals of usage again, with days in the portal's time zone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--pool", metavar="NAME", help="default: every pool")

    def handle(self, *, pool: str | None, **_: Any) -> None:
        zone = timezone.get_default_timezone_name()
        for each in [Pool.choose(pool)] if pool else Pool.objects.all():
            begin_recount(each)
            jobs = 0
            for counted in recount(each):
                jobs += counted
                time.sleep(PAUSE_SECONDS)
            if each.is_sample:
                add_past_usage(each)
            self.stdout.write(f"{each}: counted {jobs:,} jobs again, in days of {zone}")
