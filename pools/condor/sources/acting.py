"""A running pool, as the holder of the action token. It sends commands, and reads no ads."""

import classad2
import htcondor2

from pools.condor.sources.base import Location
from pools.condor.sources.live import explained


class ActingSource:
    def identity(self, daemon: Location, command: str) -> str:
        """Whom the daemon takes us for, if it would let us send the command. Nothing is sent."""
        with explained("It is unreachable, or does not accept the action token for this"):
            reply = htcondor2.ping(daemon.address, command)
        return str(reply.get("MyRemoteUserName", "")) if reply.get("AuthorizationSucceeded") else ""

    def act(self, schedd: Location, verb: str, constraint: str, reason: str) -> int:
        """Returns the number of jobs that the schedd says it has changed."""
        action = getattr(htcondor2.JobAction, verb.capitalize())
        with explained("The schedd did not take the command"):
            # The bindings drop a reason that comes without a subcode.
            totals = htcondor2.Schedd(_ad(schedd)).act(action, constraint, (reason, 0))
        return int(totals["TotalSuccess"])

    def edit(self, schedd: Location, constraint: str, attribute: str, expression: str) -> None:
        """It changes all the jobs that match, or none."""
        with explained(f"The schedd refused to change {attribute}"):
            htcondor2.Schedd(_ad(schedd)).edit(constraint, attribute, expression)

    def drain(self, startd: Location, reason: str) -> None:
        with explained("The startd refused to drain"):
            htcondor2.Startd(_ad(startd)).drainJobs(reason=reason)

    def cancel_drain(self, startd: Location, request_id: str) -> None:
        with explained("The startd refused to stop draining"):
            htcondor2.Startd(_ad(startd)).cancelDrainJobs(request_id)


def _ad(daemon: Location) -> classad2.ClassAd:
    return classad2.ClassAd({"MyAddress": daemon.address, "CondorVersion": daemon.version})
