"""Completes the names of attributes. Only names are ever kept, and none of a secret."""

import re
from collections.abc import Iterable
from datetime import timedelta

from django.db.models import Max
from django.utils import timezone

from checklists.models import Entry
from jobs.ingest.poll import attributes_of_jobs
from jobs.models import Job
from pools.condor import ATTRIBUTE_NAME, JobId, is_secret, querying
from pools.models import Pool, Schedd
from pools.polling.collector import slot_attributes
from queries.models import AttributeNames, Over

LEARNT_FOR = timedelta(hours=1)
MAX_NAMES, MAX_NAME_LENGTH = 5_000, 100
MAX_SUGGESTIONS = 20
EXAMPLES = 20

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def are_due(pool: Pool, over: str) -> bool:
    recent = AttributeNames.objects.filter(learnt_at__gt=timezone.now() - LEARNT_FOR)
    return not recent.filter(pool=pool, over=over).exists()


def example_jobs(schedd: Schedd) -> list[JobId]:
    """One from each of its newest clusters."""
    clusters = Job.objects.filter(schedd=schedd, queued=True).values_list("cluster")
    return list(clusters.annotate(Max("proc")).order_by("-cluster")[:EXAMPLES])


def example_slots(pool: Pool) -> list[str]:
    # A slot's id is a hash, so these are from all over the pool.
    return list(pool.slots.order_by("id").values_list("name", flat=True)[:EXAMPLES])


def remember(pool: Pool, over: str, names: Iterable[str]) -> None:
    learnt = {"names": _usable(names)[:MAX_NAMES], "learnt_at": timezone.now()}
    AttributeNames.objects.update_or_create(pool=pool, over=over, defaults=learnt)


def known(pool: Pool, over: str) -> list[str]:
    """Those that polls and checklists name, and those that queries have seen."""
    learnt = AttributeNames.objects.filter(pool=pool)
    if over == Over.SLOTS:
        learnt, names = learnt.filter(over=over), list(slot_attributes(pool))
    else:
        learnt = learnt.exclude(over=Over.SLOTS)
        names = [*attributes_of_jobs(pool), *Entry.objects.values_list("attribute", flat=True)]
    return _usable([*names, *(name for each in learnt for name in each.names)])


def completions(text: str, names: Iterable[str], functions: bool = False) -> list[str]:
    """`text`, with its last word completed in each way. Names that begin with it come first."""
    word = re.split(r"\W", text)[-1].lower()
    if not word or word[0].isdigit() or '"' in _STRING.sub("", text):
        return []
    choices = [*names, *(f"{name}(" for name in querying.FUNCTIONS if functions)]
    fitting = [name for name in choices if word in name.lower()]
    fitting.sort(key=lambda name: not name.lower().startswith(word))
    return [text[: -len(word)] + name for name in fitting[:MAX_SUGGESTIONS]]


def _usable(names: Iterable[str]) -> list[str]:
    spellings = {
        name.lower(): name
        for name in names
        if len(name) <= MAX_NAME_LENGTH and ATTRIBUTE_NAME.fullmatch(name) and not is_secret(name)
    }
    return [spellings[name] for name in sorted(spellings)]
