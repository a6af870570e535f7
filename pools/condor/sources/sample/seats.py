"""Who holds the sample pool's cores, for making up usage from before its history begins."""

from collections import Counter
from typing import NamedTuple, cast

from pools.condor.ads.ad import Ad
from pools.condor.ads.projection import Values
from pools.condor.sources.base import Source
from pools.condor.sources.sample.job_ads import job_ad, schedd_name
from pools.condor.sources.sample.source import SampleSource
from pools.condor.sources.sample.timetable import Workflow


class WorkflowSeats(NamedTuple):
    schedd: str
    ad: Values  # of one of its jobs, while it runs
    job_seconds: int
    seats: Counter[str]  # by site


def seats_by_workflow(source: Source) -> list[WorkflowSeats]:
    timetable = cast(SampleSource, source).timetable
    found: dict[Workflow, WorkflowSeats] = {}
    for seat in timetable.seats():
        if (workflow := seat.workflow) not in found:
            job = timetable.job(seat, 100)
            ad = Ad(job_ad(timetable, job, job.stopped - 1))
            values = {name: ad.value(name) for name in ad.shape.names}
            values["servertime"] = job.stopped - 1
            schedd = schedd_name(workflow.schedd)
            found[workflow] = WorkflowSeats(schedd, values, workflow.turn_seconds, Counter())
        found[workflow].seats[timetable.site(seat.machine)] += 1
    return list(found.values())
