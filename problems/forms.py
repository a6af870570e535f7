from datetime import timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone

from jobs.filters import MAX_HOURS
from jobs.models.job import JobQuerySet
from jobs.reports import job_counts
from pools import questions
from pools.models import Pool, Question
from pools.values import MAX_INT
from problems import tasks
from problems.diagnosis import idle
from problems.diagnosis.held import held_groups, held_jobs, release_commands
from problems.models import Problem
from web.templatetags.web import name_in


class AcknowledgeForm(forms.Form):
    hours = forms.FloatField(min_value=0, max_value=24 * 365)
    note = forms.CharField(max_length=500, required=False)

    def apply(self, problem: Problem, user: Any) -> None:
        hours = self.cleaned_data["hours"]
        problem.acknowledge(
            user,
            timezone.now() + timedelta(hours=hours) if hours else None,
            self.cleaned_data["note"],
        )


class HeldForm(forms.Form):
    owner = forms.CharField(required=False)
    group = forms.CharField(required=False, label="Accounting group")
    code = forms.IntegerField(
        required=False, min_value=-MAX_INT, max_value=MAX_INT, label="Hold code"
    )
    ended_within_hours = forms.IntegerField(
        required=False, min_value=1, max_value=MAX_HOURS, label="Removed within (h)"
    )

    def clean_ended_within_hours(self) -> int:
        return int(self.cleaned_data["ended_within_hours"] or job_counts.RECENT_HOURS)

    @property
    def only(self) -> dict[str, str]:
        return {key: name for key in ("owner", "group") if (name := self.cleaned_data.get(key))}

    @property
    def columns(self) -> dict[str, str | None]:
        return {key: name_in(name) for key, name in self.only.items()}

    def groups(self, pool: Pool) -> list[dict[str, Any]]:
        groups = held_groups(pool, self.cleaned_data["ended_within_hours"], self.columns)
        return [group for group in groups if self.cleaned_data["code"] in (None, group["code"])]


class ReleaseForm(HeldForm):
    """One group of the held jobs."""

    message = forms.CharField(required=False, strip=False, empty_value=None)

    def jobs(self, pool: Pool) -> JobQuerySet:
        code, message = self.cleaned_data["code"], self.cleaned_data["message"]
        return held_jobs(pool, code, message, self.columns)

    def commands(self, pool: Pool) -> list[str]:
        code, message = self.cleaned_data["code"], self.cleaned_data["message"]
        return release_commands(pool, code, message, self.columns)


class IdleForm(forms.Form):
    job = forms.IntegerField(required=False, min_value=0, max_value=2**62)
    workflow = forms.CharField(required=False)

    def ask(self, pool: Pool, user: Any) -> Question:
        pk, workflow = self.cleaned_data["job"], self.cleaned_data["workflow"]
        if (pk is None) == (not workflow):
            raise ValidationError("Give either a job or a workflow.")
        subject = idle.WORKFLOW + workflow if workflow else str(pk)
        if not (job := idle.idle_jobs(pool, subject).first()):
            raise ValidationError("There is no such idle job.")
        what = f"are the jobs of {workflow}" if workflow else f"is job {job.job_id}"
        return questions.ask(pool, tasks.why_idle, user, f"Why {what} idle?", subject)
