"""When and where a job held a slot: its known runs, and an estimate of the rest of its time."""

from dataclasses import dataclass, replace
from itertools import pairwise

from usage.accounting.evidence import JobRecord, Quality, RunRecord

# A shadow and its schedd each note the end of a run, a moment apart. The schedd's figure wins.
CLOCK_SLACK_SECONDS = 60


@dataclass(slots=True)
class Stretch:
    start: int
    end: int
    site: int
    cores: int
    gpus: int
    memory_mb: int
    cpu_seconds: int | None = None
    lost_seconds: int = 0  # from its start
    is_estimated: bool = False
    quality: int = Quality.UNFINISHED
    meter: int = 0  # if it goes on, the one that counts it from its end

    @property
    def seconds(self) -> int:
        return self.end - self.start


def stretches_of(job: JobRecord, runs: list[RunRecord]) -> list[Stretch]:
    """In order of time. Those that began before `job.as_of` add up to the job's totals."""
    known = _known(job, runs)
    over = [stretch for stretch in known if stretch.start < job.as_of]
    later = known[len(over) :]
    missing = job.seconds - sum(stretch.seconds for stretch in over)
    has_every_run = len(over) >= job.runs and all(stretch.quality for stretch in over)
    if over and abs(missing) <= CLOCK_SLACK_SECONDS and (missing < 0 or has_every_run):
        _stretch_by(over, missing)
    elif missing > 0:
        over = sorted(over + _estimates(job, over, later, missing), key=lambda each: each.start)
    _share_cpu(job, over)
    lost = job.lost_seconds
    for stretch in over:
        stretch.lost_seconds = min(lost, stretch.seconds)
        lost -= stretch.lost_seconds
    return over + later


def _known(job: JobRecord, runs: list[RunRecord]) -> list[Stretch]:
    stretches: list[Stretch] = []
    for run in runs:
        before = stretches[-1] if stretches else None
        if before and before.quality and not run.quality and run.start < before.end:
            continue  # the same run: a grid job can show as running before it has a start date
        if before and before.quality < Quality.FINISHED:
            before.end = min(before.end, run.start)
        cores = run.cores or job.cores
        goes_on = not run.quality and run is runs[-1] and run.start == job.as_of and not job.outcome
        stretches.append(
            Stretch(
                run.start,
                run.end,
                run.site or 0,
                cores or 1,
                (job.gpus if run.gpus is None else run.gpus) or 0,
                run.memory_mb or job.memory_mb or 0,
                run.cpu_seconds,
                is_estimated=not cores or not (run.quality or goes_on),
                quality=run.quality,
                meter=run.meter if goes_on else 0,
            )
        )
    return stretches


def _stretch_by(stretches: list[Stretch], seconds: int) -> None:
    for stretch in reversed(stretches):
        change = max(seconds, -stretch.seconds)
        stretch.end += change
        seconds -= change


def _estimates(
    job: JobRecord, over: list[Stretch], later: list[Stretch], missing: int
) -> list[Stretch]:
    """The time goes first to runs whose ends were not seen, and then to the earliest free times."""
    # An ad names only the site of the last run.
    site = 0 if over or later else job.site or 0
    unknown = Stretch(0, 0, site, job.cores or 1, job.gpus or 0, job.memory_mb or 0)
    end = job.as_of or job.ended
    if not end:
        return []
    begin = min(job.first_start or end, end, *(stretch.start for stretch in over))
    bounds = [replace(unknown, end=begin, quality=Quality.FINISHED), *over]
    pauses = pairwise([*bounds, replace(unknown, start=end)])
    estimates = []
    for before, after in sorted(pauses, key=lambda pause: bool(pause[0].quality)):
        if (seconds := min(missing, after.start - before.end)) > 0:
            like = unknown if before.quality else before
            estimates.append(_estimate(like, before.end, seconds))
            missing -= seconds
    return [*estimates, _estimate(unknown, begin - missing, missing)] if missing else estimates


def _estimate(like: Stretch, start: int, seconds: int) -> Stretch:
    return replace(like, start=start, end=start + seconds, cpu_seconds=None, is_estimated=True)


def _share_cpu(job: JobRecord, over: list[Stretch]) -> None:
    """What the runs leave of the job's CPU time goes to those with no final figure, by length."""
    if job.cpu_seconds is None or not over:
        return
    missing = max(job.cpu_seconds - sum(stretch.cpu_seconds or 0 for stretch in over), 0)
    takers = [each for each in over if each.quality < Quality.FINISHED or each.cpu_seconds is None]
    takers = takers or over[-1:]
    seconds = sum(stretch.seconds for stretch in takers)
    for stretch in takers:
        share = missing * stretch.seconds // seconds if seconds else missing
        stretch.cpu_seconds = (stretch.cpu_seconds or 0) + share
        missing, seconds = missing - share, seconds - stretch.seconds
