"""Hold reasons: in words, and masked so that like messages fall together."""

import re
import shlex
from collections.abc import Iterable, Sequence
from functools import lru_cache

from pools.condor import JobKey, Location, between, in_batches

PATTERN_LENGTH = 240
FEW_JOBS, JOBS_PER_COMMAND = 50, 2_000
SPOOLING = 16  # the schedd lifts this hold when the upload ends, and lets nobody else
BY_REQUEST = (1, 15, SPOOLING)  # no fault
OUT_OF_RESOURCES = 34
BY_POLICY = (3, 21, 26)  # the job's, the machine's and the schedd's
RESOURCE_SUBCODES = {102: "memory", 104: "disk"}
WORDS = {
    1: "held by a user",
    3: "the job's own hold policy",
    4: "bad credentials",
    5: "the job's policy was undefined",
    6: "the executable could not be started",
    7: "the output file could not be opened",
    8: "the input file could not be opened",
    9: "the output stream could not be opened",
    10: "the input stream could not be opened",
    11: "a protocol error in file transfer",
    12: "output transfer failed",
    13: "input transfer failed",
    14: "the initial directory is not accessible",
    15: "submitted on hold",
    16: "input is being spooled",
    19: "a job hook failed",
    20: "the deferral time was missed",
    21: "the machine's policy",
    22: "the user log could not be written",
    23: "the user's account is not accessible",
    26: "the schedd's hold policy",
    27: "the schedd's policy was undefined",
    32: "the input is too large",
    33: "the output is too large",
    34: "it went over its memory or disk",
    35: "a bad container image",
    36: "the checkpoint failed",
    45: "the container failed its test",
    46: "it ran for too long",
    47: "it executed for too long",
}
_VARYING = re.compile(
    r"""(?P<path>(?:\b\w+://|(?<![\w/])/)[^\s'",;()]+)
      | (?P<host>(?<![\w.@-])(?:[\w.-]+@[\w.@-]*\w | [\w-]+(?:\.[\w-]+){2,}))
      | (?P<n>\d+(?:\.\d+)*)""",
    re.VERBOSE,
)
_RESOURCE_WORDS = {
    "memory": re.compile(r"memory|ResidentSetSize|\bRSS\b", re.IGNORECASE),
    "disk": re.compile(r"disk", re.IGNORECASE),
}
_EXCESS = re.compile(r"exceed|\bover\b|\babove\b|more than|too much|limit|[<>]", re.IGNORECASE)


def words(code: int | None) -> str:
    return WORDS.get(code or 0, "no stated cause" if not code else f"hold code {code}")


def exceeded(
    code: int | None,
    subcode: int | None,
    reason: str | None,
    memory_mb: int | None,
    memory_used_mb: int | None,
    disk_kb: int | None,
    disk_used_kb: int | None,
) -> str | None:
    """The request that a hold was for going over: "memory", "disk" or neither."""
    if code != OUT_OF_RESOURCES and code not in BY_POLICY:
        return None
    message = _VARYING.sub("", reason or "")  # a host can be named "highmemory"
    named = [resource for resource, word in _RESOURCE_WORDS.items() if word.search(message)]
    if code == OUT_OF_RESOURCES:
        return RESOURCE_SUBCODES.get(subcode or 0) or next(iter(named), "memory")
    if len(named) == 1 and _EXCESS.search(message) and "||" not in message:
        return named[0]
    # The message quotes a policy with several causes, and does not say which of them held.
    sizes = {"memory": (memory_mb, memory_used_mb), "disk": (disk_kb, disk_used_kb)}
    over = [name for name, (asked, used) in sizes.items() if asked and used and used > asked]
    return next((resource for resource in named if resource in over), None)


@lru_cache(maxsize=1024)
def pattern_of(reason: str) -> str | None:
    masked = _VARYING.sub(lambda found: f"\u2039{found.lastgroup}\u203a", " ".join(reason.split()))
    if len(masked) > PATTERN_LENGTH:
        return masked[:PATTERN_LENGTH].rpartition(" ")[0] + "…"
    return masked or None


def release_commands(
    collector: str, schedd: Location, code: int | None, jobs: Iterable[JobKey], held_by: int | None
) -> list[str]:
    """Shell lines that release these jobs, unless they were held again after the time `held_by`.

    They name each job, because a masked message also fits the messages of other groups.
    """
    if code == SPOOLING:
        return []
    still_held = f"JobStatus == 5 && HoldReasonCode =?= {'undefined' if code is None else code}"
    if held_by:
        still_held += f" && (EnteredCurrentStatus ?: 0) <= {held_by}"
    return [
        shlex.join(
            [
                "condor_release",
                *_options(collector, schedd),
                "-constraint",
                f"{still_held} && {_named(some)}",
            ]
        )
        for some in in_batches(sorted(jobs), JOBS_PER_COMMAND)
    ]


def _options(collector: str, schedd: Location) -> list[str]:
    if len(collector.replace(",", " ").split()) > 1:  # -pool takes no list of fail-overs
        return ["-addr", schedd.address]
    return [*(["-pool", collector] if collector else []), "-name", schedd.name]


def _named(jobs: Sequence[JobKey]) -> str:
    ids = " ".join(f"{cluster}.{proc}" for cluster, proc, _ in jobs)
    named = f'stringListMember(strcat(ClusterId, ".", ProcId), "{ids}")'
    # The schedd reads through the list for each job that gets this far.
    return named if len(jobs) <= FEW_JOBS else f"{between(jobs[0], jobs[-1])} && {named}"
