"""Submitting and removing pilots. Only a live pool has these operations."""

from collections.abc import Sequence
from dataclasses import dataclass

import classad2

from pools.condor.sources.base import CondorError, Location, Source, live_schedd


@dataclass(frozen=True)
class Submission:
    cluster: int | None = None
    refusal: str = ""


def account(source: Source, schedd: Location) -> str:
    """The owner that the schedd will give our jobs."""
    return live_schedd(source, schedd).account()


def submit(source: Source, schedd: Location, commands: dict[str, str], marked: str) -> Submission:
    """`marked` is a constraint that finds the job. An error leaves the outcome open."""
    live = live_schedd(source, schedd)
    try:
        return Submission(live.submit_description(commands))
    except CondorError as error:
        # The job may be queued although the reply was lost. Only the schedd can say that it is not.
        return (
            Submission(cluster)
            if (cluster := live.find(marked))
            else Submission(refusal=str(error))
        )


def remove(source: Source, schedd: Location, constraints: Sequence[str]) -> None:
    live_schedd(source, schedd).remove(" || ".join(f"({each})" for each in constraints))


def owned(owner: str, attribute: str, value: str) -> str:
    return f"Owner =?= {classad2.quote(owner)} && {attribute} =?= {classad2.quote(value)}"
