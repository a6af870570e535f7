"""What a job ad's attributes mean. `jobs.columns` says which of them each function is given.

An attribute's value can be of any type, and is None if it is absent or undefined.
"""

import re
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple, TypeVar

from jobs.ads import holds
from jobs.ads.formulas import Labels
from jobs.status import BY_JOB_STATUS, ENDED, GRID, ON_A_SLOT, ON_THE_SCHEDD, PARALLEL, VM, WAITING
from pools.condor import Value
from pools.values import LABEL_LENGTH, label, moment, number, seconds, signed, text, whole

T = TypeVar("T")

MAX_JOB_CORES = 1_000_000
REASON_LENGTH = 1_000
# A job's CPU time reaches the schedd up to 20 minutes late; until then it reads 0.
FIRST_REPORT_SECONDS = 1_200
_JOB_ID = re.compile(r"\d{1,10}\.\d{1,10}", re.ASCII)


def first(parse: Callable[[Value], T | None]) -> Callable[..., T | None]:
    """A parser for several attributes, best first."""

    def first_known(*values: Value) -> T | None:
        for value in values:
            if value is not None and (known := parse(value)) is not None:
                return known
        return None

    return first_known


def time(value: Value) -> datetime | None:
    return moment(seconds(value))


def count(value: Value) -> int | None:
    """Of cores, GPUs or hosts."""
    return whole(value, MAX_JOB_CORES)


def kilobytes(value: Value) -> int | None:
    return whole(value, 2**50)


def tag(value: Value) -> str | None:
    return text(value, 64)


def job_id(value: Value) -> str | None:
    return value if type(value) is str and _JOB_ID.fullmatch(value) else None


# Status and times


def status_word(code: Value) -> str | None:
    return BY_JOB_STATUS.get(whole(code) or 0)


def status(code: Value, suspended_at: Value, last_status: str | None) -> str:
    word = status_word(code) or "unknown"
    if word == "removed" and last_status == "completed":
        return "completed"  # it was left in the queue, and has now been cleared away
    return "suspended" if word == "running" and seconds(suspended_at) else word


def now(server_time: Value, read_time: int) -> int:
    return seconds(server_time) or read_time


def started(start: Value, entered: Value, status: str) -> int | None:
    return seconds(start) or (seconds(entered) if status == "running" else None)


def has_run(wall_time: Value, status: str, started: int | None, slot: str | None) -> bool:
    return bool(started or slot or wall_time or status == "completed" or status in ON_A_SLOT)


def queue_seconds(submitted: Value, started: int | None) -> int | None:
    return whole(started - since) if started and (since := seconds(submitted)) else None


def ended_at(completed: Value, entered: Value, status: str) -> datetime | None:
    if status == "removed":  # its CompletionDate is 0, or that of an earlier run
        return time(entered) or time(completed)
    return time(completed) or time(entered) if status == "completed" else None


# Whose it is


def owner(account: Value, user: Value) -> str | None:
    name = (text(user) or "").partition("@")[0]
    # A schedd runs the jobs of every user from another domain under this one account.
    if account == "nobody" and name not in ("", "nobody"):
        return text(user)
    return text(account) or name or None


def nice(group: Value, nice_user: Value) -> bool:
    return group == "nice-user" or nice_user is True


class Account(NamedTuple):
    group: str | None
    user: str | None


def account(group: Value, user: Value, charged_to: str | None, labels: Labels) -> Account:
    """`AccountingGroup` is what counts, but both of its parts can hold dots."""
    if labels.groups:
        known = charged_to and longest_group(charged_to, labels.groups)
        if not charged_to or not known:
            return Account(None, charged_to)
        return Account(known, charged_to[len(known) + 1 :] or None)
    named = label(group)
    if charged_to is None or charged_to == named:
        return Account(named, label(user))
    if named and charged_to.lower().startswith(f"{named.lower()}."):
        return Account(named, charged_to[len(named) + 1 :] or None)
    if charged_to == label(user):
        return Account(None, charged_to)
    before, _, after = charged_to.rpartition(".")
    return Account(before or None, after or None)


def longest_group(name: str, groups: frozenset[str]) -> str | None:
    """As the negotiator finds it: the last part is never a group's, and case is ignored."""
    spellings, name = _spellings(groups), name.lower()
    while name := name.rpartition(".")[0]:
        if name in spellings:
            return spellings[name]
    return None


@lru_cache(maxsize=64)
def _spellings(groups: frozenset[str]) -> dict[str, str]:
    return {name.lower(): name for name in sorted(groups)}


@lru_cache(maxsize=1024)
def desired_sites(desired: Value = None, undesired: Value = None) -> tuple[str, ...] | None:
    if type(desired) is not str or not label(desired):
        return None
    refused = {name.lower() for name in _names(undesired)}
    spellings = {name.lower(): name for name in sorted(_names(desired), reverse=True)}
    return tuple(sorted(name for key, name in spellings.items() if key not in refused))


def _names(listed: Value) -> set[str]:
    """A ClassAd list arrives with commas too."""
    names = listed.replace(",", " ").split() if type(listed) is str else ()
    return {name[:LABEL_LENGTH] for name in names}


# What it asks for and holds


def hosts(at_least: Value, universe: int | None) -> int:
    """A parallel job's requests are for each of its hosts."""
    return (count(at_least) or 1) if universe == PARALLEL else 1


def cores(provisioned: Value, requested: int | None, hosts: int, status: str) -> int | None:
    """A job holds the whole of its slot, which can be larger than it asked for."""
    each = (None if status in WAITING else count(provisioned)) or requested
    return None if each is None else count(each * hosts)


def gpus(requested: Value, hosts: int) -> int | None:
    each = count(requested)
    return None if each is None else count(each * hosts)


def gpus_assigned(provisioned: Value, names: Value, hosts: int, status: str) -> int | None:
    if status in WAITING:  # these attributes outlive a run
        return None
    return gpus(len(_names(names)) or None if provisioned is None else provisioned, hosts)


def gpus_used(average: Value, has_run: bool) -> float | None:
    return number(average, MAX_JOB_CORES) if has_run else None


def memory_mb(requested: Value, used: Value, provisioned: Value, status: str) -> int | None:
    return whole(_request(requested, used, provisioned, status))


def disk_kb(requested: Value, used: Value, provisioned: Value, status: str) -> int | None:
    return kilobytes(_request(requested, used, provisioned, status))


def _request(requested: Value, used: Value, provisioned: Value, status: str) -> Value:
    """By default a request is an expression that follows the use, and would always seem exact."""
    follows_use = requested == used and status not in WAITING
    return provisioned if follows_use and number(provisioned) else requested


def wall_limit_seconds(minutes: Value, *limits: Value) -> int | None:
    if known := number(minutes):
        return whole(known * 60)
    return next(filter(None, map(whole, limits)), None)


# What it has used


def memory_used_mb(resident_kb: Value, usage_mb: Value, has_run: bool) -> int | None:
    if not has_run:
        return None
    resident = number(resident_kb)
    return whole(resident / 1024 if resident else usage_mb) or None


def disk_used_kb(exact: Value, rounded: Value, has_run: bool) -> int | None:
    return kilobytes(exact or rounded) if has_run else None


def run_seconds(
    last: Value,
    committed: Value,
    total: Value,
    status: str,
    has_run: bool,
    started: int | None,
    now: int,
) -> int | None:
    if status in ON_A_SLOT:
        return whole(max(now - started, 0)) if started else None
    if not has_run:
        return None
    known = [time for time in map(whole, (last, committed, total)) if time is not None]
    return next(filter(None, known), 0 if known else None)


def earlier_run_seconds(
    total: Value, first_start: Value, status: str, started: int | None, run: int | None
) -> int | None:
    """`RemoteWallClockTime` adds up the runs that are over."""
    over = whole(total)
    if over and status in ON_A_SLOT and started and seconds(first_start) == started:
        return 0  # on its first run, so the time is one that its grid resource reports
    return max(over - (run or 0), 0) if over and status in ENDED else over


def lost_core_seconds(
    total: Value, committed: Value, earlier: int | None, cores: int | None
) -> int | None:
    """`CommittedTime` is what a checkpoint or the job's completion has made safe."""
    if earlier is None or cores is None:
        return None
    return cores * min(earlier, max((whole(total) or 0) - (whole(committed) or 0), 0))


def suspended_seconds(
    in_all_runs: Value,
    in_kept_runs: Value,
    since: Value,
    status: str,
    run: int | None,
    earlier: int | None,
    now: int,
) -> int | None:
    if run is None:
        return None
    # An ad does not say how its suspensions divide between this run and those that were lost.
    over = whole(in_kept_runs if earlier else in_all_runs) or 0
    current = max(now - (seconds(since) or now), 0) if status == "suspended" else 0
    return min(over + current, run)


def cpu_seconds(
    user: Value, system: Value, universe: int | None, routed_to: str | None
) -> float | None:
    in_user, in_system = number(user), number(system)
    if in_user is None or in_system is None:
        return None
    # Many grid resources and hypervisors report none, which leaves the zeros of submission.
    return in_user + in_system or (None if universe in (GRID, VM) or routed_to else 0.0)


def total_cpu_seconds(
    user: Value, system: Value, universe: int | None, routed_to: str | None, has_run: bool
) -> float | None:
    return cpu_seconds(user, system, universe, routed_to) if has_run else None


def cpu_efficiency(
    cpu: float | None,
    cores: int | None,
    hosts: int,
    run: int | None,
    suspended: int | None,
    status: str,
) -> float | None:
    if cpu is None or not cores or not run or run == suspended:
        return None
    if hosts > 1:  # a parallel job's ad has about one host's CPU time
        return None
    reported = cpu or status not in ON_A_SLOT or run >= FIRST_REPORT_SECONDS
    return cpu / (cores * (run - (suspended or 0))) if reported else None


def sized_at(
    ended_at: datetime | None,
    exceeded: str | None,
    status_since: datetime | None,
    has_run: bool,
    universe: int | None,
    worker_tag: str | None,
) -> datetime | None:
    """A job shows what it needs by ending, or by outgrowing its request. A pilot never does."""
    if not has_run or worker_tag or universe in (*ON_THE_SCHEDD, GRID):
        return None
    return ended_at or (status_since if exceeded else None)


# How it ended


def payload_exit_code(
    cms_type: Value, job_type: Value, analysis: Value, crab: Value, cms_run: Value
) -> int | None:
    """CMS wrappers report the payload's own code, which is too large for an exit status."""
    if "analysis" in (str(cms_type).lower(), str(job_type).lower()):
        return first(signed)(analysis, crab)
    return whole(cms_run) or None


def exit_code(
    code: Value, by_signal: Value, of_payload: int | None, status: str, last_status: str | None
) -> int | None:
    """A grid job can be held after it has completed, when its resource cannot be cleaned up."""
    if "completed" not in (status, last_status) or by_signal is True:
        return None
    return signed(code) if of_payload is None else of_payload


def exit_signal(signal: Value, by_signal: Value, status: str) -> int | None:
    return signed(signal) if by_signal is True and status in ENDED else None


def succeeded(
    success_code: Value, by_signal: Value, code: int | None, of_payload: int | None, status: str
) -> bool | None:
    if status not in ENDED:
        return None
    if status == "removed" or by_signal is True:
        return False
    wanted = (signed(success_code) or 0) if of_payload is None else 0
    return None if code is None else code == wanted


def remove_reason(reason: Value, status: str) -> str | None:
    return text(reason, REASON_LENGTH) if status == "removed" else None


# Holds. Releasing a job moves its hold's attributes to `LastHold…`, and so does removing it.


def hold_is_current(reason: Value, status: str) -> bool:
    return status == "held" or bool(text(reason))


def hold_number(current: Value, last: Value, is_current: bool) -> int | None:
    return signed(current if is_current else last)


def hold_reason(current: Value, last: Value, is_current: bool) -> str | None:
    return text(current if is_current else last, REASON_LENGTH)


def hold_pattern(
    reason: str | None, is_current: bool, status: str, last_status: str | None
) -> str | None:
    was_held = last_status == "held" if last_status else is_current
    ends_held = status == "held" or (status == "removed" and was_held)
    return holds.pattern_of(reason) if reason and ends_held else None
