"""Why is this job idle? Why are this workflow's?"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

from jobs.models import Job, JobQuerySet
from pools.condor import (
    CondorError,
    Findings,
    JobKey,
    Location,
    NoAnswerError,
    OtherAds,
    Reader,
    matching,
    operations,
)
from pools.models import Pool, Question, Schedd
from pools.polling import readers
from pools.values import moment, seconds
from problems.diagnosis.limits import ATTRIBUTES, Cause, Limits
from queues.membership import Membership
from throttling.board import Board, Standing
from web.templatetags.web import clock, name_in

MAX_JOBS = 50_000  # the oldest of a workflow
MAX_ANSWERS = 20
WORKFLOW = "workflow "  # before its name, in a question's subject; otherwise that is a job's id
_ON_THE_SCHEDD = "It runs on the schedd's own machine, as soon as {} allows."
_WITHOUT_A_SLOT = {
    7: ("scheduler", _ON_THE_SCHEDD.format("START_SCHEDULER_UNIVERSE")),
    9: ("grid", "It is waiting to be sent to its grid resource, or in the queue there."),
    12: ("local", _ON_THE_SCHEDD.format("START_LOCAL_UNIVERSE")),
}


@dataclass(frozen=True)
class Situation:
    """Jobs that have this in common get one answer."""

    kind: matching.JobKind  # without its `needs`, of which the next two say all that matters
    limits: tuple[Cause, ...]
    place: str


def idle_jobs(pool: Pool, subject: str) -> JobQuerySet:
    idle = Job.objects.filter(schedd__pool=pool, queued=True, status="idle")
    if not subject.startswith(WORKFLOW):
        return idle.filter(pk=int(subject))
    return idle.filter(workflow=name_in(subject.removeprefix(WORKFLOW)))


def explain(question: Question) -> dict[str, Any]:
    """One answer for each kind of job, the largest first, and on top one that speaks for all."""
    pool, idle = question.pool, idle_jobs(question.pool, question.subject)
    schedds = pool.schedds.in_bulk()
    asked: dict[Schedd, list[JobKey]] = defaultdict(list)
    stored = {}
    oldest = idle.order_by("submitted_at", "pk").keyed("schedd", "pk", "constraints_met")[:MAX_JOBS]
    for cluster, proc, global_id, schedd, pk, met in oldest:
        asked[schedds[schedd]].append(key := (cluster, proc, global_id))
        stored[schedds[schedd].name, key] = pk, met
    findings, ads = _analyse(pool, asked)
    errors = [f"{schedd}: {error}" for schedd, error in findings.errors.items()]
    if not findings.kinds:
        gone = (
            "This job is no longer idle." if len(stored) < 2 else "These jobs are no longer idle."
        )
        raise CondorError(" ".join(errors) or gone)

    membership, limits = Membership(pool), Limits(ads, findings.limits, pool.now.timestamp())
    groups = defaultdict(list)
    for kind, members in findings.kinds.items():
        own = {name: _situation(kind, name, limits) for name in {name for name, _ in members}}
        for job in members:
            pk, met = stored[job]
            groups[own[job[0]], membership.first(met)].append((pk, job[1]))
    ranked = sorted(groups.items(), key=lambda group: -len(group[1]))
    board = Board()
    standings = {queue.pk: board.standing(queue) for queue in membership.queues}
    kinds = [
        _answer(situation, jobs, standings.get(queue_id or 0), pool.now)
        for (situation, queue_id), jobs in ranked[:MAX_ANSWERS]
    ]
    untried = findings.untried + sum(len(jobs) for _, jobs in ranked[MAX_ANSWERS:])
    if len(stored) == MAX_JOBS:
        untried += max(idle.count() - MAX_JOBS, 0)
    return _overall(kinds, untried) | {"kinds": kinds, "untried_jobs": untried, "errors": errors}


def _analyse(pool: Pool, jobs: dict[Schedd, list[JobKey]]) -> tuple[Findings, OtherAds]:
    """One child asks all the schedds, so this does for each of them what `open_schedd` does."""
    spared = {schedd: why for schedd in jobs if (why := readers.why_left_alone(schedd))}
    asked = {schedd.location: schedd for schedd in jobs if schedd not in spared}
    findings, ads = Findings(), OtherAds()
    if asked:
        with readers.open_pool(pool) as reader:
            findings = _follow(reader, asked, jobs)
            for schedd in asked.values():
                _note_outcome(schedd, findings)
            ads = reader.call(operations.other_ads, ATTRIBUTES)
    findings.errors |= {schedd.name: why for schedd, why in spared.items()}
    findings.untried += sum(len(jobs[schedd]) for schedd in spared)
    return findings, ads


def _follow(
    reader: Reader, asked: dict[Location, Schedd], jobs: dict[Schedd, list[JobKey]]
) -> Findings:
    """If the child's time runs out, that counts against the schedd that it was waiting for."""
    keys = {location: jobs[schedd] for location, schedd in asked.items()}
    findings, awaited = Findings(), None
    try:
        for step in reader.stream(matching.analyse_jobs, keys):
            if isinstance(step, Findings):
                findings = step
            else:
                awaited = step
    except NoAnswerError:
        if awaited:
            readers.note_time_out(asked[awaited])
        raise
    return findings


def _note_outcome(schedd: Schedd, findings: Findings) -> None:
    if schedd.name in findings.timed_out:
        readers.note_time_out(schedd)
    elif schedd.name in findings.errors:  # it may be busy with one of these ads
        readers.be_careful(schedd)
    else:
        readers.note_answer(schedd)


def _situation(kind: matching.JobKind, schedd: str, limits: Limits) -> Situation:
    slots, plain = kind.analysis, replace(kind, needs=matching.Needs())
    if _without_a_slot(kind) or _matches_nothing(slots):
        return Situation(plain, (), "")
    reached = limits.reached(kind.needs, schedd)
    competes = slots.matching and not slots.free and not reached
    return Situation(plain, reached, limits.place(kind.needs) if competes else "")


def causes(situation: Situation, standing: Standing | None, now: datetime) -> list[Cause]:
    """All that keeps it waiting, the most decisive first. `never` stands alone."""
    kind, slots, found = situation.kind, situation.kind.analysis, []
    start = moment(seconds(kind.deferred_until))
    if start and start > now:
        found.append(Cause("deferred", f"It is deferred, and waits until about {clock(start)}."))
    if waits := _without_a_slot(kind):
        return [*found, Cause("unknown", waits)]
    found += situation.limits
    if slots.free:
        free = f"Matching slots are free ({slots.free:,}); the cause is not known here."
        return found or [Cause("unknown", free)]
    # A queue comes before a lack of slots, since its pilots would have brought them.
    pilots = list(_queue_causes(standing, slots))
    if _matches_nothing(slots):
        if pilots:
            return [*found, *pilots, Cause("unknown", f"At present {_mismatch(slots)}.")]
        never = f"It can never match the pool's present slots: {_mismatch(slots)}."
        return [Cause("never", never)]
    # The clause that defers a job makes every slot unsure.
    is_deferred = any(cause.verdict == "deferred" for cause in found)
    of_slots = _slot_causes(slots, situation.place)
    return found + pilots + [c for c in of_slots if not is_deferred or c.verdict != "unknown"]


def _matches_nothing(slots: matching.Analysis) -> bool:
    might = slots.matching or slots.draining or slots.offline or slots.unsure
    return bool(slots.slots) and not might


def _without_a_slot(kind: matching.JobKind) -> str:
    """What it waits for instead, if anything."""
    if kind.routed:
        return "A routed job uses no slot. It waits for the copy that the job router made of it."
    if kind.universe not in _WITHOUT_A_SLOT:
        return ""
    return "A job of the {} universe uses no slot. {}".format(*_WITHOUT_A_SLOT[kind.universe])


def _queue_causes(standing: Standing | None, slots: matching.Analysis) -> Iterator[Cause]:
    if standing is None or standing.queue.mode == "observe":
        return
    queue = f"Its queue, {standing.queue},"
    if standing.throttling and not standing.pause:
        yield Cause("throttled", f"{queue} is throttled: {standing.throttling}.")
    elif standing.queue.mode == "active" and not standing.running and not slots.matching:
        state, reason = standing.state, standing.reason.rstrip(".")
        why = "" if state == "open" else f" It is {state}: {reason}."
        yield Cause("unknown", f"{queue} has no running worker, and one might match it.{why}")


def _slot_causes(slots: matching.Analysis, place: str) -> Iterator[Cause]:
    if slots.matching:
        busy = f"It matches slots ({slots.matching:,}), but all of them are busy."
        yield Cause("busy", f"{busy} {place}".strip())
    if slots.draining:
        yield Cause("draining", f"Slots that might run it are draining ({slots.draining:,}).")
    if slots.offline:
        yield Cause("unknown", f"Slots that might run it are powered down ({slots.offline:,}).")
    if slots.unsure:
        yield Cause(
            "unknown",
            f"For some slots ({slots.unsure:,}) the portal cannot tell. The match depends on the "
            "time, on the machine's load, or on something that the portal does not evaluate.",
        )
    if not slots.slots:
        yield Cause("unknown", "The pool has no slots at present.")


def _blamed(slots: matching.Analysis) -> tuple[str | None, bool]:
    """The clause that rules out every slot, and whether it does so by itself."""
    rows = slots.clauses if slots.slots else ()
    alone = next((row.clause for row in rows if not row.slots + row.unsure), None)
    together = next((row.clause for row in rows if not row.so_far + row.unsure_so_far), None)
    return alone or together, bool(alone)


def _mismatch(slots: matching.Analysis) -> str:
    clause, alone = _blamed(slots)
    if clause:
        return f"no slot passes {clause}" + ("" if alone else " as well as the clauses before it")
    if slots.too_small == slots.slots:
        return "no slot is large enough"
    return "the slots that it wants are too small, or refuse it by their own requirements"


def _answer(
    situation: Situation, jobs: list[tuple[int, JobKey]], standing: Standing | None, now: datetime
) -> dict[str, Any]:
    kind, found = situation.kind, causes(situation, standing, now)
    uses_a_slot = not _without_a_slot(kind)
    slots = kind.analysis if uses_a_slot else matching.Analysis()
    pk, (cluster, proc, _) = min(jobs, key=lambda job: job[1])
    return asdict(slots) | {
        "jobs": len(jobs),
        "job": pk,
        "job_id": f"{cluster}.{proc}",
        "queue": standing and standing.queue.pk,
        "uses_a_slot": uses_a_slot,
        "causes": list(map(asdict, found)),
        "blamed": None if slots.matching else _blamed(slots)[0],
        **asdict(found[0]),
    }


def _overall(kinds: list[dict[str, Any]], untried: int) -> dict[str, Any]:
    """It says `never` only if that was shown for every job."""
    chosen = next((kind for kind in kinds if kind["verdict"] != "never"), kinds[0])
    total = sum(kind["jobs"] for kind in kinds) + untried
    if total == chosen["jobs"]:
        return chosen
    return chosen | {
        "verdict": "unknown" if untried and chosen["verdict"] == "never" else chosen["verdict"],
        "sentence": f"For {chosen['jobs']:,} of {total:,} jobs: {chosen['sentence']}",
    }
