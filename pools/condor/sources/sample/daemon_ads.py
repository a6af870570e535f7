"""The ads of the sample pool's collector, negotiators and schedds."""

import math
from collections.abc import Iterator
from typing import Any

import classad2

from pools.condor.sources.sample.campus import CAMPUS_SCHEDD, CAMPUS_SLOTS
from pools.condor.sources.sample.job_ads import schedd_name
from pools.condor.sources.sample.slot_ads import VERSION
from pools.condor.sources.sample.timetable import DAY, SEAT_CORES, Timetable, chance

REPORT_SECONDS = 300
SATURATED_SCHEDD = 1
SILENT_SCHEDD = "spare.sample.example"
STUCK_SECONDS = 1_500  # the second negotiator and the silent schedd are always at least this late

Attributes = dict[str, Any]


def daemon_ads(timetable: Timetable, now: int) -> Iterator[classad2.ClassAd]:
    reported = now - now % REPORT_SECONDS
    seats = timetable.machines * len(SEAT_CORES)
    yield _ad("Collector", "cm.sample.example", now, _collector(reported))
    for name, heard in (("MAIN", reported), ("HPC", reported - STUCK_SECONDS)):
        yield _ad("Negotiator", f"{name}@cm.sample.example", heard, _negotiator(seats, heard))
    for number in range(timetable.schedds):
        figures = _schedd(number, seats // timetable.schedds, reported)
        yield _ad("Scheduler", schedd_name(number), reported, figures)
    campus = _schedd(timetable.schedds, CAMPUS_SLOTS, reported)
    yield _ad("Scheduler", CAMPUS_SCHEDD, reported, campus)
    yield _ad("Scheduler", SILENT_SCHEDD, reported - STUCK_SECONDS, {})


def _ad(my_type: str, name: str, heard: int, figures: Attributes) -> classad2.ClassAd:
    common = {"MyType": my_type, "Name": name, "CondorVersion": VERSION, "UpdatesLost": 0}
    times = {"LastHeardFrom": heard, "DaemonStartTime": heard - heard % (30 * DAY) - DAY}
    return classad2.ClassAd(common | times | figures)


def _load(time: int, topic: int) -> float:
    """Between 0 and 1, and higher by day."""
    return 0.4 + 0.3 * math.sin(time / DAY * math.tau) + 0.3 * chance(time, topic)


def _collector(time: int) -> Attributes:
    return {
        "RecentDaemonCoreDutyCycle": 0.15 + 0.3 * _load(time, 1),
        "RecentUpdatesLost": 0,
        "RecentUpdatesLostRatio": 0.0,
        "PendingQueries": int(4 * _load(time, 2)),
        "RecentDroppedQueries": 0,
    }


def _negotiator(seats: int, time: int) -> Attributes:
    load = _load(time, 3)
    seconds = int(10 + 40 * load)
    return {
        "RecentDaemonCoreDutyCycle": seconds / 60,
        "LastNegotiationCycleEnd0": time - 5,
        "LastNegotiationCycleDuration0": seconds,
        "LastNegotiationCyclePeriod0": 60,
        "LastNegotiationCycleMatches0": int(seats / 60 * load),
        "LastNegotiationCycleRejections0": int(10 + 14 * _load(time, 4)),
        "LastNegotiationCycleNumIdleJobs0": int(seats * (3 + load)),
    }


def _schedd(number: int, seats: int, time: int) -> Attributes:
    load, saturated = _load(time, 10 + number), number == SATURATED_SCHEDD
    waiting = int(150 + 200 * load) if saturated else int(3 * load)
    return {
        "RecentDaemonCoreDutyCycle": 0.97 + 0.03 * load if saturated else 0.1 + 0.4 * load,
        "ShadowsRunning": int(seats * (0.8 + 0.1 * load)),
        "TransferQueueNumUploading": 100 if saturated else int(20 * load),
        "TransferQueueNumWaitingToUpload": waiting,
        "TransferQueueUploadWaitTime": 12 * waiting,
        "TransferQueueNumDownloading": int(12 * load),
        "TransferQueueNumWaitingToDownload": 0,
        "TransferQueueDownloadWaitTime": 0,
    }
