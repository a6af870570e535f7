"""A slot as it is now, and as it would be with no job on it."""

import re
from collections import defaultdict
from collections.abc import Iterable

import classad2

from pools.condor.ads.ad import Ad

SIZES = ("cpus", "memory", "disk", "gpus")
ATTRIBUTES = (
    *("name", "state", "slottype", "partitionableslot", "dynamicslot", "draining", "offline"),
    *("requirements", *SIZES),
)
_TOTAL, _DEVICES = "totalslot", "available"


class Slot:
    def __init__(self, ad: Ad) -> None:
        self.ad = ad
        self.children: list[Ad] = []  # only those that hold devices, such as GPUs
        self.unknown = frozenset[str]()  # the attributes that `restore` could not restore
        state = ad.value("state")
        draining = ad.value("draining") is True or state == "Drained"
        self.absence = "offline" if ad.value("offline") is True else "draining" if draining else ""
        self.is_unclaimed = state == "Unclaimed" and not self.absence
        # While a startd takes no jobs, it publishes `Requirements = false` and leaves out Start.
        closed = "requirements" not in ad.shape.expressions and ad.value("requirements") is False
        self.hides_its_policy = "requirements" not in ad or (closed and not self.is_unclaimed)

    def restore(self) -> None:
        """Gives a partitionable slot back what its children hold."""
        ad = self.ad
        if _is(ad, "dynamic"):  # its parent is not listed, and may be any size
            self.unknown = frozenset([*SIZES, *_device_lists(ad)])
        elif _is(ad, "partitionable"):
            unknown = {size for size in SIZES if size in ad and _TOTAL + size not in ad}
            for name in ad.shape.names:
                if (total := ad.value(_TOTAL + name)) is not None:
                    ad.classad[name] = total
            unknown |= {name for name in _device_lists(ad) if not self._take_back(name)}
            self.unknown = frozenset(unknown)

    def _take_back(self, name: str) -> bool:
        """Merges lists such as `AvailableGPUs = { GPUs_GPU_a }`. False if a device is missing."""
        lists = []
        for holder in self.ad, *self.children:
            lists.append(holder.shape.expressions.get(name, "").strip("{ }"))
            for device in holder.shape.depends_on([name]) - {name}:
                if device in holder and device not in self.ad:
                    self.ad.classad[device] = classad2.ExprTree(repr(holder.classad.lookup(device)))
        self.ad.classad[name] = classad2.ExprTree("{" + ", ".join(filter(None, lists)) + "}")
        found = self.ad.evaluate(f"size({name})")
        total = self.ad.value(_TOTAL + name.removeprefix(_DEVICES))
        return type(found) is int and isinstance(total, int | float) and found >= total


def projection(names: set[str]) -> list[str]:
    """With the whole size of whatever a job may ask for."""
    return sorted(names | {_TOTAL + name.removeprefix(_DEVICES) for name in names})


def standalone_slots(ads: Iterable[Ad]) -> list[Slot]:
    """A dynamic slot counts as part of its parent."""
    slots, dynamic = [], defaultdict[str, list[Ad]](list)
    for ad in ads:
        if not _is(ad, "dynamic"):
            slots.append(Slot(ad))
            continue
        siblings = dynamic[parent_name(str(ad.value("name")))]
        if not siblings or _device_lists(ad):  # a large pool's would not all fit in memory
            siblings.append(ad)
    for slot in slots:
        if _is(slot.ad, "partitionable"):
            slot.children = dynamic.pop(str(slot.ad.value("name")), [])
    return slots + [Slot(orphans[0]) for orphans in dynamic.values()]


def parent_name(dynamic_slot: str) -> str:
    return re.sub(r"^([^@]*\d)_\d+@", r"\1@", dynamic_slot)


def _is(ad: Ad, kind: str) -> bool:
    return str(ad.value("slottype")).lower() == kind or ad.value(f"{kind}slot") is True


def _device_lists(ad: Ad) -> list[str]:
    return [
        name
        for name, text in ad.shape.expressions.items()
        if name.startswith(_DEVICES) and text.startswith("{") and name not in ad.shape.runaways
    ]
