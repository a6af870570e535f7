from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.signals import pre_delete
from django.dispatch import Signal, receiver
from django.urls import reverse
from simple_history.models import HistoricalRecords

from pools.models import Pool
from pools.validators import split_names, validate_expression
from queues import validators
from queues.models.catalogue import (
    ComputeElement,
    Named,
    Pausable,
    Site,
    SiteFamily,
    SubmitTemplate,
    amount,
    plain_text,
)
from queues.models.credential import Credential
from queues.submit_text import validate_custom_attributes
from queues.workers.sizing import HARVESTER_NAMES, SUMS, Catalogue, core_factor
from web.edits.versions import Authorship, WithParts, keep_with_parts, who_set
from web.edits.wholes import Content, Parts

MINUTES = "Minutes. Reported in the batch statistics only."

queue_copied = Signal()  # with `original`, `copy` and `user`, for the apps that attach to a queue


def one_pilot() -> int:
    return 1


def outlive_real_pools(collector: Any, field: Any, queues: Any, using: str) -> None:
    """Deleting a pool keeps the queues that operators set up, but not the sample's."""
    models.CASCADE(collector, field, queues.filter(pool__kind=Pool.Kind.SAMPLE), using)
    models.SET_NULL(collector, field, queues.exclude(pool__kind=Pool.Kind.SAMPLE), using)


class Queue(Named, Pausable):
    class Mode(models.TextChoices):
        OBSERVE = "observe", "Observe: figures only"
        DRY_RUN = "dry-run", "Dry run: decide, but submit nothing"
        ACTIVE = "active", "Active: submit workers"
        PAUSED = "paused", "Paused"

    class Demand(models.TextChoices):
        KEEP_WAITING = "keep-waiting", "Keep pilots waiting"
        FOLLOW_JOBS = "follow-jobs", "Follow idle jobs"
        ON_REQUEST = "on-request", "Only when asked"

    pool = models.ForeignKey(Pool, outlive_real_pools, null=True, blank=True, related_name="queues")
    site = models.ForeignKey(
        Site,
        models.PROTECT,
        blank=True,
        related_name="queues",
        help_text="Blank: the name up to its first /.",
    )
    family = models.ForeignKey(
        SiteFamily,
        models.PROTECT,
        blank=True,
        related_name="queues",
        help_text="Blank: the name up to its first /.",
    )
    mode = models.CharField(max_length=10, choices=Mode, default=Mode.OBSERVE)
    order = models.SmallIntegerField(
        default=0, help_text="A job belongs to the first queue that takes it."
    )
    slot_requirement = models.TextField(
        blank=True,
        validators=[validators.validate_slot_requirement],
        help_text="A ClassAd expression over slots. Blank means every slot.",
    )
    job_constraint = models.TextField(
        blank=True,
        validators=[validate_expression],
        help_text="A ClassAd expression over jobs. Blank means no job.",
    )
    max_wall_minutes = amount("max wall time", MINUTES)
    min_wall_minutes = amount("min wall time", MINUTES)
    default_wall_minutes = amount("default wall time", MINUTES)
    max_cpu_minutes = amount("max CPU time", MINUTES)
    min_cpu_minutes = amount("min CPU time", MINUTES)
    default_cpu_minutes = amount("default CPU time", MINUTES)

    cores = amount(help_text="Of a full-size worker. Blank is 1.")
    memory_mb = amount("memory", "MB, for the whole of a full-size worker.")
    disk_mb = amount("disk", "MB.")
    wall_seconds = amount("wall time", "Seconds.")
    unified = models.BooleanField(default=False, help_text="It hosts workers of several sizes.")
    type = plain_text(help_text="production, analysis, unified…", length=50)
    use_max_ram = models.BooleanField(
        "use max RAM",
        default=False,
        help_text="Workers get the queue's memory, whatever their type.",
    )
    job_sums_used = models.CharField(
        max_length=100,
        blank=True,
        default=", ".join(HARVESTER_NAMES[name] for name in SUMS),
        validators=[validators.validate_sums],
        help_text="The needs of jobs that replace the queue's values.",
    )
    core_factor = models.JSONField(
        default=one_pilot,
        validators=[validators.validate_core_factor],
        help_text='Pilots in a batch job: a number, or {"JOB TYPE or Any": {"RESOURCE TYPE": 8}}. '
        'On a queue that is not unified, the resource type is "Undefined".',
    )
    label_weights = models.JSONField(
        "pilot label weights",
        default=dict,
        blank=True,
        validators=[validators.validate_label_weights],
        help_text='Parts per thousand, such as {"rc_test": 10}. The rest are managed.',
    )

    demand = models.CharField(max_length=20, choices=Demand, default=Demand.FOLLOW_JOBS)
    max_workers = amount(help_text="Waiting and running together. 0 stops submission.")
    max_waiting = amount(help_text="Workers that are pending, submitted or idle.")
    waiting_percent = amount(
        help_text="To keep pilots waiting: at most this per cent of those running."
    )
    min_waiting = amount(help_text="The least that the percentage may come to.")
    max_new_per_cycle = amount(help_text="Blank or 0 is no limit.")
    startup_minutes = models.PositiveSmallIntegerField(
        default=10, help_text="How long a running worker may take to fetch a job."
    )
    held_timeout_minutes = models.PositiveSmallIntegerField(
        default=60, help_text="Then a held worker is given up."
    )
    waiting_timeout_minutes = models.PositiveSmallIntegerField(
        default=2880, help_text="Then a worker that has not started is given up."
    )

    schedd = plain_text(help_text="The schedd of the pool that workers are submitted to.")
    schedd_weights = models.JSONField(
        "more schedds",
        default=dict,
        blank=True,
        validators=[validators.validate_schedd_weights],
        help_text='With their weights, such as {"b.example.org": 2}. The schedd above has weight '
        "1 unless it is named here too. A stale schedd is skipped.",
    )
    template = models.ForeignKey(SubmitTemplate, models.PROTECT, null=True, blank=True)
    ces = models.ManyToManyField(ComputeElement, through="QueueCE", related_name="queues")
    credential = models.ForeignKey(
        Credential,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="queues",
        help_text="{tokenPath}: where the token for each CE comes from.",
    )
    executable_file = plain_text(help_text="{executableFile}: a path in the pilot directory.")
    x509_user_proxy = plain_text(help_text="{x509UserProxy}: a path in the pilot directory.")
    log_dir = plain_text(help_text="{logDir}. Blank is the pilot directory.")
    panda_token_path = plain_text(
        "PanDA token", "{pandaTokenPath}: a file in the pilot directory, which the pilot gets."
    )
    panda_token_key_path = plain_text("PanDA token key", "{pandaTokenKeyPath}: likewise.")
    source_label = plain_text(help_text="{prodSourceLabel}. Blank is managed.", length=50)
    pilot_args = plain_text(help_text="{pilotArgs}", length=1000)
    pilot_url = plain_text("pilot URL", "For {pilotUrlOption}.", 500)
    pilot_version = plain_text(help_text="{pilotVersion}. Blank is current.", length=50)
    python_version = plain_text(help_text="For {pilotPythonOption}. Blank is 3.", length=20)
    panda_site = plain_text("PanDA site", "{cricPandaSite}")
    cores_per_node = amount(help_text="{nCorePerNode}. Blank is the queue's cores.")
    nodes = amount(help_text="{nNode}. Blank is as many as the worker needs.")
    gpu = models.BooleanField("GPU", default=False, help_text="{requestGpus}")
    custom_attributes = models.JSONField(
        default=dict,
        blank=True,
        validators=[validate_custom_attributes],
        help_text='For {customSubmitAttributes}, such as {"maxMemory": "4000"}.',
    )
    history = HistoricalRecords(bases=[WithParts])

    class Meta:
        ordering = ("order", "name")

    def save(self, *args: Any, **kwargs: Any) -> None:
        own_name = default_site(self.name)
        if self.site_id is None:
            self.site, _ = Site.objects.get_or_create(name=own_name)
        if self.family_id is None:
            self.family, _ = SiteFamily.objects.get_or_create(name=own_name)
        for name in ("label_weights", "schedd_weights", "custom_attributes"):
            setattr(self, name, getattr(self, name) or {})
        super().save(*args, **kwargs)

    def get_absolute_url(self) -> str:
        return reverse("queue", args=[self.pk])

    def clean(self) -> None:
        super().clean()
        if missing := self.missing_for(self.mode):
            raise ValidationError(
                dict.fromkeys(missing, f"A queue in {self.mode} mode needs this.")
            )

    @classmethod
    def adjust_for_return(cls, content: Content) -> list[str]:
        """Changes the content with which a deleted queue comes back, and says how."""
        if content["mode"] != cls.Mode.ACTIVE:
            return []
        content["mode"] = cls.Mode.DRY_RUN
        return ["A deleted queue has no policy, so it comes back in dry-run mode."]

    @property
    def pause_author(self) -> Authorship | None:
        if self.mode == self.Mode.PAUSED and not self.is_paused:
            return who_set(self, "mode")
        return super().pause_author

    def missing_for(self, mode: str) -> list[str]:
        needed = {
            "dry-run": ["pool", "max_workers"],
            "active": ["pool", "max_workers", "schedd", "template"],
        }
        missing = [n for n in needed.get(mode, ()) if self.serializable_value(n) in (None, "")]
        return [name for name in missing if name != "schedd" or not self.schedd_weights]

    @property
    def schedds(self) -> dict[str, int]:
        """The weight of each schedd that it submits through, by name."""
        return {**({self.schedd: 1} if self.schedd else {}), **self.schedd_weights}

    @property
    def catalogue(self) -> Catalogue:
        used = split_names(self.job_sums_used)
        return Catalogue(
            *(self.cores, self.memory_mb, self.disk_mb, self.wall_seconds),
            *(self.unified, self.type, self.use_max_ram),
            sums_used=[name for name in SUMS if HARVESTER_NAMES[name] in used],
            label_weights=self.label_weights,
        )

    def template_for(self, link: "QueueCE | None") -> str:
        """The text for workers that go to this CE. Blank if there is none."""
        template = link.template if link and link.template_id else self.template
        return template.text if template else ""

    @property
    def series(self) -> str:
        return f"queue:{self.pk}"

    def factor_for(self, job_type: str | None, resource_type: str | None) -> int:
        return core_factor(self.core_factor, self.unified, job_type, resource_type)


def default_site(queue_name: str) -> str:
    return queue_name.partition("/")[0] or queue_name


class QueueCE(models.Model):
    queue = models.ForeignKey(Queue, models.CASCADE, related_name="links")
    ce = models.ForeignKey(ComputeElement, models.CASCADE, related_name="links", verbose_name="CE")
    ce_queue_name = plain_text("queue at the CE")
    template = models.ForeignKey(
        SubmitTemplate,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="links",
        help_text="Blank is the queue's.",
    )
    history = HistoricalRecords()

    class Meta:
        verbose_name = "link from a queue to a CE"
        verbose_name_plural = "links from queues to CEs"
        ordering = ("pk",)
        constraints = (models.UniqueConstraint(fields=["queue", "ce"], name="one_link_a_ce"),)

    def __str__(self) -> str:
        return f"{self.queue} at {self.ce}"


CE_LINKS = Parts(QueueCE, whole="queue", key="ce_id", plural="a queue's CEs")
keep_with_parts(Queue, CE_LINKS)


@receiver(pre_delete, sender=Pool)
def _record_loss_of_pool(instance: Pool, **_: Any) -> None:
    """The deletion itself blanks the column without making a version."""
    for queue in () if instance.is_sample else instance.queues.all():
        queue.pool = None
        queue.save(update_fields=["pool"])
