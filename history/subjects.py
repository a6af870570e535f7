"""What has a home page."""

from dataclasses import dataclass

from jobs.models import LABELS
from jobs.reports import names
from pools.models import Pool
from web.templatetags.web import name_in

KINDS = LABELS


@dataclass(frozen=True)
class Subject:
    """A site, workflow, owner or group. `NO_LABEL` names the jobs that have none."""

    pool: Pool
    kind: str
    name: str

    @property
    def only(self) -> dict[str, str | None]:
        """The filter that picks its jobs, or its rollups."""
        return {self.kind: name_in(self.name)}

    @property
    def has_had_jobs(self) -> bool:
        return names.seen_in(self.pool, self.kind).filter(name=self.only[self.kind] or "").exists()
