"""What has a home page."""

from dataclasses import dataclass

from django.db.models import QuerySet

from jobs.models import DaySum, Rollup
from jobs.reports import job_counts
from pools.models import Pool
from web.templatetags.web import NO_LABEL

KINDS = job_counts.LABELS


@dataclass(frozen=True)
class Subject:
    """A site, workflow, owner or group. `NO_LABEL` names the jobs that have none."""

    pool: Pool
    kind: str
    name: str

    @property
    def only(self) -> dict[str, str | None]:
        """The filter that picks its jobs, or its rollups."""
        return {self.kind: None if self.name == NO_LABEL else self.name}

    @property
    def recent_rollups(self) -> QuerySet[Rollup]:
        recent = job_counts.rollups_of(self.pool, job_counts.recent_hours(self.pool))
        return recent.filter(**self.only)

    @property
    def has_jobs(self) -> bool:
        days = DaySum.objects.filter(schedd__pool=self.pool, by=self.kind)
        return days.filter(name=self.only[self.kind]).exists() or self.recent_rollups.exists()
