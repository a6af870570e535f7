"""What a pool's action token allows, found out without changing anything."""

from typing import Any, NamedTuple

from actions.models import Access
from pools.condor import CondorError, Location, commands, inspection, operations
from pools.condor.inspection import QueueRights
from pools.polling.readers import open_pool
from web.background import in_threads

STARTDS_TRIED = 3


class Finding(NamedTuple):
    daemon: str
    acts_on: str  # jobs or machines
    allowed: str  # yes, own, no or unknown
    identity: str = ""
    advice: str = ""


def find_out(access: Access) -> list[dict[str, Any]]:
    with open_pool(access.pool) as reader:
        schedds = reader.call(operations.schedds)
        startds = [each.location for each in reader.call(inspection.startds, None).values()]
    findings = in_threads(lambda schedd: _try_schedd(access, schedd), schedds)
    findings += in_threads(lambda startd: _try_startd(access, startd), startds[:STARTDS_TRIED])
    return [finding._asdict() for finding in findings]


def on_jobs(schedd: str, identity: str, rights: QueueRights) -> Finding:
    name, steps = identity.rpartition("@")[0], []
    if not rights.is_super_user:
        steps.append(f"add {name} to QUEUE_SUPER_USERS and run condor_reconfig")
    if not rights.has_record:
        # In 23.9, `condor_qusers -add` reports success and adds nobody.
        call = f'htcondor2.Schedd().addUserRec("{identity}")'
        steps.append(f"give the schedd a record of that user: as root in Python, call {call}")
    if not steps:
        return Finding(schedd, "jobs", "yes", identity)
    advice = f"To act on everyone's jobs, on the schedd's host {'; then '.join(steps)}."
    return Finding(schedd, "jobs", "own", identity, advice)


def _try_schedd(access: Access, schedd: Location) -> Finding:
    if not (identity := _identity(access, schedd, "QMGMT_WRITE_CMD")):
        advice = (
            "The schedd refused the token, or could not be reached. Make the token with "
            "-authz WRITE, and add its identity to the schedd's ALLOW_WRITE."
        )
        return Finding(schedd.name, "jobs", "no", advice=advice)
    try:
        with open_pool(access.pool) as reader:
            rights = reader.call(inspection.queue_rights, schedd, identity)
    except CondorError as error:
        advice = f"It may act on its own jobs, and on others' if it is a queue super user. {error}"
        return Finding(schedd.name, "jobs", "unknown", identity, advice)
    return on_jobs(schedd.name, identity, rights)


def _try_startd(access: Access, startd: Location) -> Finding:
    if identity := _identity(access, startd, "DRAIN_JOBS"):
        return Finding(startd.name, "machines", "yes", identity)
    advice = (
        "The startd refused the token, or could not be reached. Make the token with "
        "-authz ADMINISTRATOR too, and add its identity to the startds' ALLOW_ADMINISTRATOR."
    )
    return Finding(startd.name, "machines", "no", advice=advice)


def _identity(access: Access, daemon: Location, command: str) -> str:
    """The bindings tell a refusal in the same words as any other failure."""
    try:
        with access.actor() as actor:
            return actor.call(commands.identity, daemon, command)
    except CondorError:
        return ""
