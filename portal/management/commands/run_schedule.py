from typing import Any

from portal import schedule
from portal.management.base import PortalCommand


class Command(PortalCommand):
    help = "Runs the beat schedule's tasks in this process, with no broker. `serve` starts it."

    def handle(self, **_: Any) -> None:
        schedule.run_without_broker()
