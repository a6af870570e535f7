"""Stores what a pool's collector lists: schedds and slots."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from pools import capacity
from pools.answers import hash_id, store_answers
from pools.bulk import Row, upsert
from pools.claims import save_fields
from pools.condor import operations
from pools.condor.batches import in_batches
from pools.condor.child import Reader
from pools.condor.plan import Survey
from pools.condor.sources import CondorError, Location
from pools.models import Machine, Pool, Slot
from pools.reading import open_pool
from pools.validators import split_names
from pools.values import text

LEFT_THE_COLLECTOR = "The collector no longer lists this schedd."
REFILL_SECONDS = 360  # a startd reports every 300 s by default
NEARLY_ALL = 0.9


def slot_attributes(pool: Pool) -> tuple[str, ...]:
    return *capacity.SLOT_ATTRIBUTES, *split_names(pool.site_attributes)


def sync_collector(pool: Pool, survey: Survey) -> None:
    site_names = split_names(pool.site_attributes.lower())
    slots: list[capacity.SlotRow] = []
    versions = Counter[str]()
    with open_pool(pool) as reader:
        schedds = reader.call(operations.schedds)
        for readings in reader.stream(operations.slots, survey):
            ids = store_answers(readings)
            for ad, answers in readings:
                slots.append(capacity.slot_row(ad, site_names, ids[answers]))
                versions[text(ad.get("condorversion")) or ""] += 1
        if not schedds and not slots and not pool.is_dump:
            raise CondorError("The collector lists no schedd and no slot. Has it just restarted?")
        listed_at = _store_schedds(pool, schedds)
        _refuse_a_part(pool, reader, machines=len({slot.machine for slot in slots}))

    pool.schedds.filter(listed_at__lt=listed_at).update(listed=False, error=LEFT_THE_COLLECTOR)
    if slots or not pool.is_dump:  # a dump of jobs says nothing about slots
        _store_slots(pool, slots)
    known = Counter(schedd.version for schedd in schedds if schedd.version) or versions
    save_fields(pool, version=text(known.most_common(1)[0][0]) or "" if known else "")


def _refuse_a_part(pool: Pool, reader: Reader, machines: int) -> None:
    if machines >= NEARLY_ALL * (pool.machine_count or 0):
        return
    uptime = reader.call(operations.collector_uptime)
    if uptime is not None and uptime < REFILL_SECONDS:
        raise CondorError(
            f"The collector has just restarted, and has heard from {machines:,} of"
            f" {pool.machine_count:,} machines so far."
        )


def _store_schedds(pool: Pool, locations: Sequence[Location]) -> datetime:
    now = timezone.now()
    with transaction.atomic():
        for location in locations:
            listed = {"address": location.address, "version": text(location.version) or ""}
            pool.schedds.update_or_create(
                name=location.name,
                defaults=listed
                | {"max_running": location.max_running, "listed": True, "listed_at": now},
            )
    return now


def _store_slots(pool: Pool, slots: list[capacity.SlotRow]) -> None:
    standalone = capacity.count_children_once(slots)
    machines = capacity.machine_rows(slots, standalone)
    with transaction.atomic():
        _replace(Slot, pool, (slot.columns() for slot in slots))
        _replace(Machine, pool, machines)
        save_fields(
            pool,
            cores_by_answers=capacity.cores_by_answers(standalone),
            machine_count=len(machines),
            slot_count=len(slots),
            cores=capacity.total(standalone, "offered_cores"),
            used_cores=capacity.total(standalone, "used_cores"),
            free_cores=capacity.total(standalone, "free_cores"),
            unusable_cores=capacity.total(standalone, "unusable_cores"),
        )


def _replace(model: type[Slot] | type[Machine], pool: Pool, rows: Iterable[Row]) -> None:
    """A row's id is a hash of its content, so only rows that changed are written."""
    stored = set(model.objects.filter(pool=pool).values_list("pk", flat=True))
    current = set[int]()

    def new_rows() -> Iterator[Row]:
        for row in rows:
            pk = hash_id(f"{pool.pk}{tuple(row.values())}")
            while pk in current:
                pk += 1
            current.add(pk)
            if pk not in stored:
                yield row | {"id": pk, "pool_id": pool.pk}

    for batch in in_batches(new_rows()):
        upsert(model, batch, key=["id"])
    for ids in in_batches(stored - current):
        model.objects.filter(pk__in=ids).delete()
