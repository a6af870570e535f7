"""Tries one job against every slot, both ways, with the ClassAd library."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

import classad2

from pools.condor.ads import Ad
from pools.condor.expressions import clauses
from pools.condor.judging import is_true
from pools.condor.listing import IDLE
from pools.condor.plan import JobKey
from pools.condor.sources import CondorError, Location, Source

_SIZES = ("Cpus", "Memory", "Disk", "GPUs")
_REQUIREMENTS = classad2.ExprTree("MY.Requirements")
_LARGE_ENOUGH = classad2.ExprTree(
    " && ".join(
        f"(MY.Request{size} ?: 0) <= (TARGET.{size} ?: {0 if size == 'GPUs' else 2**62})"
        for size in _SIZES
    )
)


@dataclass(frozen=True)
class Analysis:
    """Counts of slots, with a partitionable one at its whole size and its children left out."""

    slots: int
    clauses: list[tuple[str, int, int]]  # each with the slots that pass it, and it and all before
    wanted: int
    accepting: int
    large_enough: int
    matching: int
    free: int


def parent_name(dynamic_slot: str) -> str:
    return re.sub(r"^([^@]*\d)_\d+@", r"\1@", dynamic_slot)


def analyse(source: Source, schedd: Location, key: JobKey) -> Analysis:
    ads = map(Ad, source.schedd(schedd).queued({key: 0}, []))
    job = next((ad for ad in ads if ad.job_key(schedd.name) == key), None)
    if job is None or job.value("jobstatus") != IDLE:
        raise CondorError("This job is no longer idle.")
    written = {name.lower(): text for name, text in job.source_text().items()}
    if "requirements" not in written:
        raise CondorError("This job's ad has no Requirements.")
    texts = clauses(written["requirements"])
    trees = [
        classad2.ExprTree("error" if "requirements" in job.shape.runaways else text)
        for text in texts
    ]

    used = " ".join(
        job.shape.expressions.get(name, "") for name in job.shape.depends_on(["requirements"])
    )
    projection = {
        "Name",
        "State",
        "Requirements",
        "DynamicSlot",
        "SlotType",
        *re.findall(r"[A-Za-z_]\w*", used),
    }
    projection |= {prefix + size for size in _SIZES for prefix in ("", "TotalSlot")}
    parents: set[object] = set()
    tried = []
    for slot in map(Ad, source.slots(sorted(projection))):
        name, kind = slot.value("name"), slot.value("slottype")
        parents.add(name if kind == "Partitionable" else None)
        parent = parent_name(str(name)) if kind == "Dynamic" else ""
        tried.append((parent, _try(job.classad, slot, trees, whole=kind == "Partitionable")))
    results = Counter(result for parent, result in tried if parent not in parents)

    def count(at: int) -> int:
        return sum(slots for result, slots in results.items() if result[at])

    size = len(trees)
    by_clause = [(text, count(at), count(size + at)) for at, text in enumerate(texts)]
    return Analysis(results.total(), by_clause, *map(count, range(2 * size, 2 * size + 5)))


def _try(
    job: classad2.ClassAd, slot: Ad, trees: list[classad2.ExprTree], whole: bool
) -> tuple[bool, ...]:
    offer = slot.classad
    free = slot.value("state") == "Unclaimed" and all(
        (
            _holds(_REQUIREMENTS, job, offer),
            _holds(_REQUIREMENTS, offer, job),
            _holds(_LARGE_ENOUGH, job, offer),
        )
    )
    for size in _SIZES if whole else ():
        if (total := slot.value(f"totalslot{size.lower()}")) is not None:
            offer[size] = total
    passes = [_holds(tree, job, offer) for tree in trees]
    wanted, accepting, large = (
        all(passes),
        _holds(_REQUIREMENTS, offer, job),
        _holds(_LARGE_ENOUGH, job, offer),
    )
    return (
        *passes,
        *accumulate(passes, min),
        wanted,
        accepting,
        large,
        wanted and accepting and large,
        free,
    )


def _holds(expression: classad2.ExprTree, own: classad2.ClassAd, other: classad2.ClassAd) -> bool:
    try:
        result = expression.eval(own, other)
    except (classad2.ClassAdException, ValueError):
        return False
    return type(result) in (bool, int, float) and is_true(result)
