"""What is read around an action, with the pool's ordinary token. Only a live pool is asked."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, cast

import classad2

from pools.condor.ads.ad import Ad, safe_ads
from pools.condor.sources.base import CondorError, Location, Source, live_schedd

if TYPE_CHECKING:
    from pools.condor.sources.live import LiveSource

_ATTRIBUTES = ["Name", "MyAddress", "CondorVersion", "State"]
_ATTRIBUTES += ["Draining", "DrainReason", "DrainingRequestId"]


class Startd(NamedTuple):
    location: Location
    is_draining: bool
    drain_reason: str
    request_id: str


class QueueRights(NamedTuple):
    """What a schedd's configuration says of one account."""

    is_super_user: bool
    has_record: bool


def startd_name(slot_name: str) -> str:
    """A host has several startds where it runs several pilots."""
    return slot_name.split("@", 1)[-1].lower()


def startds(source: Source, machine: str | None) -> dict[str, Startd]:
    """Those of one machine or of all, as the collector has them."""
    where = f"Machine == {classad2.quote(machine)}" if machine else "true"
    return _by_name(_live(source).some_slots(f"{where} && DynamicSlot =!= true", _ATTRIBUTES))


def ask_startd(source: Source, startd: Location) -> Startd:
    """The collector hears of a change only some seconds later."""
    found = _by_name(_live(source).own_slots(startd, _ATTRIBUTES))
    if startd.name not in found:
        raise CondorError("Another startd answers at its address.")
    return found[startd.name]


def queue_rights(source: Source, schedd: Location, identity: str) -> QueueRights:
    live = live_schedd(source, schedd)
    settings = live.settings(["QUEUE_SUPER_USERS", "QUEUE_ALL_USERS_TRUSTED", "UID_DOMAIN"])
    if settings["QUEUE_ALL_USERS_TRUSTED"].lower() == "true":
        return QueueRights(True, True)
    name, _, domain = identity.rpartition("@")
    spellings = {identity, name} if domain.lower() == settings["UID_DOMAIN"].lower() else {identity}
    super_users = (settings["QUEUE_SUPER_USERS"] or "root, condor").replace(",", " ").split()
    return QueueRights(not spellings.isdisjoint(super_users), live.knows_user(identity))


def _by_name(slots: Iterable[classad2.ClassAd]) -> dict[str, Startd]:
    found: dict[str, Startd] = {}
    for ad in safe_ads(slots):
        name = startd_name(_text(ad, "name"))
        is_draining = ad.value("draining") is True or ad.value("state") == "Drained"
        if is_draining or name not in found:
            location = Location(name, _text(ad, "myaddress"), _text(ad, "condorversion"))
            drain = _text(ad, "drainreason"), _text(ad, "drainingrequestid")
            found[name] = Startd(location, is_draining, *drain)
    return found


def _text(ad: Ad, name: str) -> str:
    return str(ad.value(name) or "")


def _live(source: Source) -> "LiveSource":
    return cast("LiveSource", source)
