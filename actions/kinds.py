"""What can be done, to what, and how it can end."""

from django.db import models

from jobs.status import ON_A_SLOT, WAITING


class Kind(models.TextChoices):
    HOLD = "hold", "Hold"
    RELEASE = "release", "Release"
    EDIT_AND_RELEASE = "edit_and_release", "Change requests, then release"
    EDIT = "edit", "Change requests"
    REMOVE = "remove", "Remove"
    DRAIN = "drain", "Drain"
    CANCEL_DRAIN = "cancel_drain", "Cancel draining"

    @property
    def is_for_machines(self) -> bool:
        return self in (Kind.DRAIN, Kind.CANCEL_DRAIN)

    @property
    def edits(self) -> bool:
        return self in (Kind.EDIT, Kind.EDIT_AND_RELEASE)

    @property
    def evicts(self) -> bool:
        return self in (Kind.HOLD, Kind.REMOVE, Kind.DRAIN)

    @property
    def verb(self) -> str | None:
        """What it asks of a schedd, after any edit."""
        return {Kind.EDIT: None, Kind.EDIT_AND_RELEASE: "release"}.get(self, self.value)

    @property
    def statuses(self) -> tuple[str, ...]:
        """Those of the jobs that it applies to."""
        if self.verb == "release":
            return ("held",)
        return ("idle", *ON_A_SLOT) if self == Kind.HOLD else (*WAITING, *ON_A_SLOT)

    @property
    def sentence(self) -> str:
        return {
            Kind.EDIT: "Set {values} for {subject}",
            Kind.EDIT_AND_RELEASE: "Set {values} and release {subject}",
            Kind.CANCEL_DRAIN: "Cancel the draining of {subject}",
        }.get(self, self.label + " {subject}")


class State(models.TextChoices):
    PREVIEW = "preview"
    EXPIRED = "expired"
    RUNNING = "running"
    FINISHED = "finished"
    STOPPED = "stopped"


class Outcome(models.TextChoices):
    DONE = "done"
    REFUSED = "refused"
    GONE = "gone"
    CHANGED = "changed", "Left alone"  # it has changed since the preview
    NOT_TRIED = "not_tried", "Not tried"
    UNKNOWN = "unknown"  # the command may have been sent, and nothing was read back

    @property
    def colour(self) -> str:
        colours = {Outcome.DONE: "good", Outcome.REFUSED: "bad", Outcome.UNKNOWN: "warn"}
        return colours.get(self, "neutral")
