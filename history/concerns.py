"""Which problems and which queues bear on a pool, or on something in it."""

from typing import Any, NamedTuple

from django.db.models import OuterRef, Q, QuerySet, Subquery

from checklists.models import Entry
from history.subjects import Subject
from jobs.ads import holds
from jobs.models import Job
from jobs.reports import job_counts
from pools.models import Daemon, Pool
from problems.detectors.daemon_health import subject_of
from problems.models import Kind, Problem
from queues.models import ComputeElement, Queue


class Attribute(NamedTuple):
    pool: Pool
    entry: Entry


About = Pool | Subject | Queue | ComputeElement | Daemon | Attribute

OF_WORKFLOWS = (Kind.STALLED_JOBS, Kind.LOW_EFFICIENCY, Kind.NO_SLOTS)
OF_QUEUES = (
    Kind.STOPPED_QUEUE,
    Kind.THROTTLED_QUEUE,
    Kind.FAILING_WORKERS,
    Kind.UNACCOUNTED_WORKERS,
)


def queues(about: About) -> QuerySet[Queue]:
    match about:
        case Pool() | ComputeElement():
            return about.queues.all()
        case Queue():
            return Queue.objects.filter(pk=about.pk)
        case Subject(pool, "site", name):
            named = Q(site__name__iexact=name) | Q(slot_requirement__icontains=f'"{name}"')
            return pool.queues.filter(named)
    return Queue.objects.none()


def problems(about: About) -> QuerySet[Problem]:
    """Open and closed, the largest first."""
    match about:
        case Pool():
            return about.problems.all()
        case Subject():
            return about.pool.problems.filter(_of_subject(about))
        case Queue():
            return Problem.objects.filter(_of_queues(queues(about)))
        case ComputeElement():
            return Problem.objects.filter(kind=Kind.UNUSABLE_CE, subject=about.name)
        case Daemon():
            own = Q()
            for kind in (Kind.SATURATED_DAEMON, Kind.STALE_NEGOTIATOR):
                own |= Q(kind=kind, subject=subject_of(about, kind))
            if about.kind == Daemon.Kind.SCHEDD:
                own |= Q(kind__in=[Kind.STALE_SCHEDD, Kind.SCHEDD_LIMIT], subject=about.name)
            elif about.kind == Daemon.Kind.COLLECTOR:
                own |= Q(kind=Kind.STALE_COLLECTOR)
            return about.pool.problems.filter(own)
        case Attribute(pool, entry):
            subject = f"{entry.attribute} in {entry.checklist.name}"
            return pool.problems.filter(kind=Kind.COVERAGE_FELL, subject=subject)


def _of_queues(own: QuerySet[Queue]) -> Q:
    ces = ComputeElement.objects.filter(queues__in=own).values("name")
    found = Q(kind=Kind.UNUSABLE_CE, subject__in=ces)
    for queue in own.only("name"):
        found |= Q(kind__in=OF_QUEUES, subject=queue.name)
        found |= Q(kind=Kind.EXPIRING_CREDENTIAL, link__startswith=queue.get_absolute_url())
    return found


def _of_subject(subject: Subject) -> Q:
    """Its own, and those of the workflows, nodes and holds that its stored jobs have."""
    name = subject.name
    rollups = job_counts.rollups(subject.pool).filter(queued__in=[True], **subject.only)
    queued = list(rollups.values_list("workflow", "status", "hold_code").distinct())
    held = {holds.words(code) for _, status, code in queued if status == "held"}
    own = Q(kind=Kind.HELD_SPIKE, subject__in=held, ended_at=None)
    if subject.kind == "site":
        own |= Q(kind=Kind.STRANDED_CORES, subject=name) | _of_queues(queues(subject))
        return own | Q(kind=Kind.BAD_NODE, subject__in=_bad_nodes(subject))
    workflows = {name} if subject.kind == "workflow" else {workflow for workflow, *_ in queued}
    own |= Q(kind__in=OF_WORKFLOWS, subject__in=workflows)
    return own | Q(kind=Kind.STARVED_GROUP, subject=name) if subject.kind == "group" else own


def _bad_nodes(site: Subject) -> QuerySet[Problem, Any]:
    """A pilot's node may have left the collector, so one of its jobs tells where it was."""
    jobs = Job.objects.filter(node=OuterRef("subject"), schedd__pool=site.pool)
    bad = site.pool.problems.filter(kind=Kind.BAD_NODE)
    return bad.alias(site=Subquery(jobs.values("site")[:1])).filter(**site.only).values("subject")
