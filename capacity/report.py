"""Where the cores and GPUs of a pool or a site are, with the reasons, for pages and the API."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.db.models import Count, Q, Sum
from django.db.models.functions import Least
from django.http import QueryDict

from capacity import demand
from pools.cores.stranding import Size
from pools.cores.totals import Totals, by_site
from pools.cores.uses import RULES, Shortage, Use
from pools.models import Pool
from web.templatetags.web import name_in

MAX_DRAIN_REASONS = 20


def site_in(parameters: QueryDict) -> str:
    return parameters.get("site", "").replace("\0", "")  # PostgreSQL refuses that character


class Draining(NamedTuple):
    reason: str | None
    machines: int
    draining_cores: int | None
    running_cores: int | None


class Stranded(NamedTuple):
    shortage: str | None
    machines: int
    cores: int

    @property
    def reason(self) -> str:
        return Shortage(str(self.shortage)).label


@dataclass
class Report:
    pool: Pool
    site: str = ""  # blank for the whole pool, or `NO_LABEL` for machines that name no site

    @cached_property
    def sites(self) -> dict[str | None, Totals]:
        return by_site(self.pool.machines.filter(self._here))

    @cached_property
    def totals(self) -> Totals:
        found = Totals.of(self.sites.values())
        if self.pool.slot_count == 0:
            found.add(0, dict.fromkeys(Use.values, 0), None)
        return found

    @property
    def machine_count(self) -> int | None:
        return None if self.pool.slot_count is None else self.totals.machines

    @property
    def names_sites(self) -> bool:
        return any(self.sites)

    @cached_property
    def gpu_jobs(self) -> demand.GpuJobs | None:
        return demand.gpu_jobs(self.pool, self._here if self.site else None)

    @property
    def has_gpus(self) -> bool:
        """A pool of pilots may have none just now, while jobs wait for some."""
        jobs = self.gpu_jobs
        return bool(self.totals.gpus or (jobs and (jobs.running_jobs or jobs.idle_jobs)))

    @property
    def rules(self) -> dict[str, str]:
        return {use.value: rule for use, rule in RULES.items()}

    @property
    def waiting_sizes(self) -> list[Size]:
        return [Size(*size) for size in self.pool.waiting_sizes]

    @cached_property
    def draining(self) -> list[Draining]:
        machines = self.pool.machines.filter(self._here).exclude(drain_reason=None)
        reasons = machines.values_list("drain_reason").annotate(
            count=Count("pk"), emptied=Sum("draining_cores"), busy=Sum("running_cores")
        )
        commonest = reasons.order_by("-count", "drain_reason")[:MAX_DRAIN_REASONS]
        return [Draining(*row) for row in commonest]

    @cached_property
    def stranded(self) -> list[Stranded]:
        slots = self.pool.slots.filter(self._here, left_cores__gt=0, use=Use.STRANDED)
        causes = slots.values_list("shortage").annotate(
            count=Count("machine", distinct=True), lost=Sum(Least("left_cores", "cores"))
        )
        return [Stranded(*row) for row in causes.order_by("-lost", "shortage")]

    @property
    def _here(self) -> Q:
        return Q(site=name_in(self.site)) if self.site else Q()
