"""What a guide's page lists."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from pools.models import Question


class Outcome(StrEnum):
    """Its value is the word on the page."""

    DONE = "done"
    WARNING = "warning"  # the portal cannot be sure, so it does not hold up the next steps
    FAILED = "failed"
    WAITING = "waiting"
    UNCHECKED = "not checked"


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    found: str = ""
    cure: str = ""
    command: str = ""  # a part of the cure, to copy into a shell
    link: tuple[str, str] | None = None  # its words and its URL

    @property
    def passes(self) -> bool:
        return self.outcome in (Outcome.DONE, Outcome.WARNING)


Steps = dict[str, Finding]  # by title, in order

UNCHECKED = Finding(Outcome.UNCHECKED)


def unanswered(question: Question | None) -> Finding:
    if question is None:
        return Finding(Outcome.UNCHECKED, "It has not been checked in the last hour.")
    if question.failure:
        return Finding(Outcome.FAILED, question.failure)
    return Finding(Outcome.WAITING, "The portal is checking.")


def all_pass(findings: Iterable[Finding]) -> bool:
    return all(finding.passes for finding in findings)


def any_waits(findings: Iterable[Finding]) -> bool:
    return any(finding.outcome == Outcome.WAITING for finding in findings)
