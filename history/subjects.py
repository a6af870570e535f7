"""What has a home page."""

from dataclasses import dataclass

from django.db.models import QuerySet

from jobs.models import Rollup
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
    def rollups(self) -> QuerySet[Rollup]:
        return job_counts.rollups(self.pool).filter(**self.only)
