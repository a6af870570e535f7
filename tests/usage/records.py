"""A job's ads through its life, with the attributes that HTCondor gives them."""

from dataclasses import dataclass, field
from datetime import datetime

from tests.fakes import SCHEDD

HOUR, DAY = 3_600, 86_400


def at(time):
    return int(datetime.fromisoformat(time).timestamp())


NOON = at("2026-06-10T12:00Z")


@dataclass
class Life:
    """All runs but the last are evicted. Each uses half of its cores, at a site of its own."""

    cluster: int
    runs: list[tuple[int, int]]  # start and end
    cores: int = 2
    more: dict = field(default_factory=dict)

    def running(self, number, seconds=0):
        """`number` counts from 0."""
        start, _ = self.runs[number]
        ad = self._after(number) | self._on_slot(number, seconds)
        ad |= {"JobStatus": 2, "EnteredCurrentStatus": start, "RemoteHost": f'"slot1@n{number}"'}
        return ad | ({"JobLastStartDate": self.runs[number - 1][0]} if number else {})

    def epoch(self, number):
        start, end = self.runs[number]
        vacated = {"VacateReasonCode": 1005} if number < len(self.runs) - 1 else {}
        return self.running(number, end - start) | vacated | {"EpochWriteDate": end}

    def evicted(self, number):
        return self._stopped(number) | {"JobStatus": 1}

    def finished(self, status=4, code=0):
        start, end = self.runs[-1]
        done = {"CompletionDate": end, "CommittedTime": end - start, "ExitCode": code}
        return (
            self._stopped(len(self.runs) - 1)
            | {"JobStatus": status}
            | (done if status == 4 else {})
        )

    def _stopped(self, number):
        start, end = self.runs[number]
        ad = self._after(number + 1) | self._on_slot(number, end - start)
        return ad | {"EnteredCurrentStatus": end, "LastJobStatus": 2}

    def _on_slot(self, number, seconds):
        earlier = sum(end - start for start, end in self.runs[:number])
        return {
            "JobCurrentStartDate": self.runs[number][0],
            "NumShadowStarts": number + 1,
            "MATCH_GLIDEIN_CMSSite": f'"S{number}"',
            "RemoteUserCpu": seconds * self.cores // 2,
            "RemoteSysCpu": 0,
            "CumulativeRemoteUserCpu": (earlier + seconds) * self.cores // 2,
            "CumulativeRemoteSysCpu": 0,
        }

    def _after(self, runs):
        lengths = [end - start for start, end in self.runs[:runs]]
        last = (
            {"LastRemoteWallClockTime": lengths[-1], "LastRemoteHost": f'"slot1@n{runs - 1}"'}
            if runs
            else {}
        )
        return {
            "ClusterId": self.cluster,
            "ProcId": 0,
            "GlobalJobId": f'"{SCHEDD}#{self.cluster}.0#1000"',
            "Owner": '"ann"',
            "JobUniverse": 5,
            "QDate": self.runs[0][0] - 60,
            "JobStartDate": self.runs[0][0],
            "RequestCpus": self.cores,
            "RequestMemory": 2048,
            "MemoryUsage": 512,
            "RemoteWallClockTime": sum(lengths),
            **last,
            **self.more,
        }


def ran(cluster, start, hours, **more):
    """The history record of a job that had one run, on two cores."""
    return Life(cluster, [(start, start + hours * HOUR)]).finished() | more


def history_text(ads):
    return "".join(
        "".join(f"{name} = {value}\n" for name, value in ad.items() if value is not None)
        + f"*** Offset = 0 ClusterId = {ad['ClusterId']} ProcId = 0\n"
        for ad in ads
    )
