"""The ads of the sample pool's pilots: a partitionable slot each, and its dynamic slots."""

from collections.abc import Iterator
from typing import Any

import classad2

from pools.condor.sources.sample.campus import CAMPUS_CORES
from pools.condor.sources.sample.timetable import (
    LIMITED_WORKFLOW,
    SEAT_CORES,
    Seat,
    Timetable,
    Workflow,
)

VERSION = "$CondorVersion: 24.0.9 $"
MEMORY_MB_PER_CORE = 2000
PILOT_CORES = sum(SEAT_CORES)
GPU_WORKFLOW = 19
GPU_MODELS = (("NVIDIA A100-SXM4-80GB", 1), ("NVIDIA L40S", 2))

# What is wrong with the sample's machines. The pilots of one site have more cores than memory.
STRANDING_MACHINE = 5  # is at that site
STRANDED_CORES, STRANDED_MEMORY_MB = 8, 300
# Beside every so many pilots stands a host of each of these kinds, on which no job runs.
PILOTS_PER_IDLE_HOST = 80
IDLE_HOSTS: dict[str, dict[str, Any]] = {
    "drained": {"State": "Drained", "Draining": True, "DrainReason": "Kernel upgrade"},
    "retiring": {"State": "Unclaimed"},
    "desktop": {"State": "Owner"},
    "claimed": {"State": "Claimed"},
    "asleep": {"State": "Unclaimed", "Offline": True},
}
IDLE_HOST_CORES = 8


def host_name(timetable: Timetable, machine: int, kind: str = "node") -> str:
    return f"{kind}{machine + 1:04}.{timetable.site(machine).rpartition('_')[2].lower()}.example"


def slot_name(timetable: Timetable, seat: Seat) -> str:
    return f"slot1_{seat.position + 1}@{_pilot(timetable, seat.machine)}"


def uses_a_gpu(workflow: Workflow) -> bool:
    return workflow.number == GPU_WORKFLOW


def offered_cores(timetable: Timetable) -> int:
    pilots = range(timetable.machines)
    online = sum("Offline" not in state for state in IDLE_HOSTS.values())
    idle_cores = len(pilots[::PILOTS_PER_IDLE_HOST]) * online * IDLE_HOST_CORES
    return CAMPUS_CORES + idle_cores + sum(_size(timetable, machine) for machine in pilots)


def slot_ads(timetable: Timetable, machine: int, now: int) -> Iterator[classad2.ClassAd]:
    yield from _pilot_ads(timetable, machine, now)
    if machine % PILOTS_PER_IDLE_HOST == 0:
        yield from _idle_host_ads(timetable, machine, now)


def _pilot_ads(timetable: Timetable, machine: int, now: int) -> Iterator[classad2.ClassAd]:
    size = _size(timetable, machine)
    strands = size > PILOT_CORES
    common = _common(timetable, machine, host_name(timetable, machine))
    seats = [timetable.seat(machine, position) for position in range(len(SEAT_CORES))]
    model, gpus = GPU_MODELS[seats[0].proc % len(GPU_MODELS)]
    if has_gpus := any(uses_a_gpu(seat.workflow) for seat in seats):
        common["GPUs_DeviceName"] = model
    running = [(seat, job) for seat in seats if (job := timetable.running(seat, now))]
    memory = PILOT_CORES * MEMORY_MB_PER_CORE
    used = sum(seat.workflow.cores for seat, _ in running)
    per_core = (memory - STRANDED_MEMORY_MB) // used if strands and used else MEMORY_MB_PER_CORE
    for seat, job in running:
        child = {
            "Name": slot_name(timetable, seat),
            "SlotType": "Dynamic",
            "State": "Claimed",
            "Activity": "Busy",
            "Cpus": seat.workflow.cores,
            "Memory": seat.workflow.cores * per_core,
            "EnteredCurrentState": job.started,
        }
        if uses_a_gpu(seat.workflow):
            child["GPUs"] = 1
        if seat.workflow.number == LIMITED_WORKFLOW:
            child["ConcurrencyLimits"] = "pileup"
        yield classad2.ClassAd(common | child)
    parent = {
        "Name": f"slot1@{_pilot(timetable, machine)}",
        "SlotType": "Partitionable",
        "State": "Unclaimed",
        "Activity": "Idle",
        "Cpus": size - used,
        "Memory": memory - used * per_core,
        "TotalSlotCpus": size,
        "TotalSlotMemory": memory,
    }
    if has_gpus:
        taken = sum(uses_a_gpu(seat.workflow) for seat, _ in running)
        parent |= {"GPUs": gpus - taken, "TotalSlotGPUs": gpus}
    yield classad2.ClassAd(common | parent)


def _idle_host_ads(timetable: Timetable, machine: int, now: int) -> Iterator[classad2.ClassAd]:
    for kind, state in IDLE_HOSTS.items():
        host = host_name(timetable, machine, f"spare-{kind}")
        slot = {
            "Name": f"slot1@{host}",
            "SlotType": "Static",
            "Activity": "Idle",
            "Cpus": IDLE_HOST_CORES,
            "Memory": IDLE_HOST_CORES * MEMORY_MB_PER_CORE,
            "Requirements": kind in ("claimed", "asleep"),
            **({"GLIDEIN_ToRetire": now - now % 3600 - 600} if kind == "retiring" else {}),
        }
        yield classad2.ClassAd(_common(timetable, machine, host) | slot | state)


def _common(timetable: Timetable, machine: int, host: str) -> dict[str, Any]:
    return {
        "MyType": "Machine",
        "Machine": host,
        "GLIDEIN_CMSSite": timetable.site(machine),
        "CondorVersion": VERSION,
        "OpSysAndVer": "AlmaLinux9",
        "Arch": "X86_64",
        "Requirements": True,
    }


def _size(timetable: Timetable, machine: int) -> int:
    strands = timetable.site(machine) == timetable.site(STRANDING_MACHINE)
    return PILOT_CORES + strands * STRANDED_CORES


def _pilot(timetable: Timetable, machine: int) -> str:
    return f"glidein_{machine + 7001}@{host_name(timetable, machine)}"
