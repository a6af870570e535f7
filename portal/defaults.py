"""What every migration ends with. Nothing that an operator has edited is touched."""

from checklists.definitions.files import add_shipped_checklists
from portal.auth import roles
from portal.runtime import schedule
from problems.models import Thresholds
from queues.defaults import add_shipped_defaults
from usage.accounting.upkeep import fill_from_stored_jobs
from web.edits.versions import record_missing_parts


def add_defaults() -> None:
    roles.set_up_roles()
    schedule.add_default_tasks()
    add_shipped_checklists()
    add_shipped_defaults()
    Thresholds.get()
    record_missing_parts()
    fill_from_stored_jobs()
