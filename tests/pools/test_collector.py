import pytest

from pools.models import Slot

CAPACITY = ("machines", "cores", "used_cores", "free_cores", "unusable_cores")


def capacity(api):
    pool = api("pools/test")
    return tuple(pool[name] for name in CAPACITY)


def add_child(fake, name, cores):
    fake.add_slot(name, SlotType='"Dynamic"', State='"Claimed"', Cpus=cores)


def test_a_partitionable_slot_counts_once_and_cores_without_memory_are_unusable(fake, api):
    fake.add_slot(
        "slot1@n", PartitionableSlot=True, TotalSlotCpus=16, Cpus=4, Memory=0, DetectedCpus=32
    )
    add_child(fake, "slot1_1@n", 8)
    add_child(fake, "slot1_2@n", 4)
    fake.poll()
    assert capacity(api) == (1, 16, 12, 4, 4)
    assert api("machines", cores="unusable")["count"] == 1


def test_a_dynamic_slot_without_its_parent_offers_its_own_cores(fake, api):
    fake.add_slot("slot1@pilot_1@n", SlotType='"Partitionable"', TotalSlotCpus=8, Cpus=8)
    add_child(fake, "slot1_1@pilot_2@n", 4)
    fake.add_slot("slot2@m", State='"Owner"')
    fake.poll()
    assert capacity(api) == (2, 13, 5, 8, 0)


def test_a_backfill_slot_adds_no_cores(fake, api):
    fake.add_slot("slot1@n", Cpus=16)
    fake.add_slot("slot2@n", Cpus=16, BackfillSlot=True)
    fake.poll()
    assert capacity(api) == (1, 16, 0, 16, 0)


def test_a_slot_of_unknown_size_has_unknown_cores(fake, api):
    fake.add_slot("slot1@n", Cpus="undefined")
    fake.poll()
    assert capacity(api) == (1, None, None, None, None)


def test_only_changed_slots_are_rewritten(fake):
    fake.add_slot("slot1@n")
    fake.add_slot("slot2@n")
    fake.poll()
    before = dict(Slot.objects.values_list("name", "pk"))
    fake.slot_ads[1]["State"] = '"Claimed"'
    fake.poll()
    assert Slot.objects.get(name="slot1@n").pk == before["slot1@n"]
    assert Slot.objects.get(name="slot2@n").state == "claimed"


def test_a_failed_collector_keeps_its_slots_and_its_schedds_are_still_polled(fake, api):
    fake.add_slot("slot1@n")
    fake.poll()
    fake.down = True
    fake.a.submit()
    fake.poll()
    pool = api("pools/test")
    assert (pool["stale"], pool["cores"], pool["idle_jobs"]) == (True, 1, 1)
    assert api("slots")["results"][0]["stale"]


@pytest.mark.parametrize(
    ("uptime", "heard", "shown"), [(20, 5, (True, 10)), (20, 9, (False, 9)), (400, 5, (False, 5))]
)
def test_a_restarted_collector_gets_time_to_hear_from_its_machines(fake, api, uptime, heard, shown):
    for machine in range(10):
        fake.add_slot(f"slot1@n{machine}")
    fake.poll()
    fake.uptime, fake.slot_ads = uptime, fake.slot_ads[:heard]
    fake.add_schedd("new.example")
    fake.poll()
    assert [schedd["stale"] for schedd in api("schedds")["results"]] == [False, False]
    pool = api("pools/test")
    assert (pool["stale"], pool["cores"]) == shown


def test_an_empty_collector_is_not_believed(fake, api):
    fake.add_slot("slot1@n")
    fake.poll()
    listed, fake.listed, fake.slot_ads = fake.listed, {}, []
    fake.schedd = lambda location: listed[location.name]
    fake.poll()
    pool = api("pools/test")
    assert (pool["stale"], pool["cores"]) == (True, 1)
