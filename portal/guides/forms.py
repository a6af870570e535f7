"""The few settings that a guide asks for. The models validate them, as they do in the admin."""

from typing import Any, ClassVar, TypeVar

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.utils.text import Truncator

from pools.admin import PoolForm
from pools.models import Pool
from queues.models import ComputeElement, Credential, Queue, SubmitTemplate
from web.edits.editing import edit, update

M = TypeVar("M", bound=models.Model)

LOCAL_PILOT = "local-pilot"
# By the name of the shipped template, which is also the flavour of the CE.
KINDS = {
    LOCAL_PILOT: "On the pool's own machines",
    "htcondor-ce": "At an HTCondor-CE",
    "arc-ce": "At an ARC CE",
}
FIRST_MAX_WORKERS = 5


class ChangesOnly(forms.ModelForm[M]):
    """Writes only what was typed, so a page that has been open a while undoes nobody's edit."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            field.show_hidden_initial = bool(self.instance.pk) and name != "new_token"

    def as_shown(self) -> list[str]:
        """The hidden inputs from which `changed_data` knows what the page held."""
        return [f.as_hidden(only_initial=True) for f in self if f.field.show_hidden_initial]

    @edit()
    def save_changes(self, **also: Any) -> M:
        row = self.instance
        if row.pk:
            row = type(row)._default_manager.get(pk=row.pk)
        columns = [name for name in self.changed_data if name in (self._meta.fields or ())]
        update(row, {name: self.cleaned_data[name] for name in columns} | also)
        return row


class ConnectForm(ChangesOnly[Pool], PoolForm):
    field_order = ("collector", "new_token", "forget_token", "name")

    class Meta:
        model = Pool
        fields = ("collector", "name")
        help_texts: ClassVar = {
            "collector": "HOST or HOST:PORT, as “condor_config_val COLLECTOR_HOST” prints it. "
            "Separate fail-over collectors with commas.",
            "name": "What the portal's pages call this pool.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["collector"].required = True
        if not self.instance.token:
            del self.fields["forget_token"]
            self.fields["new_token"].help_text = (
                "An IDTOKEN, if the pool asks for one. If you are not sure, leave this empty: "
                "the check will tell you."
            )

    def clean_collector(self) -> str:
        collector = str(self.cleaned_data["collector"])
        others = Pool.objects.filter(collector=collector).exclude(pk=self.instance.pk)
        if "collector" in self.changed_data and (other := others.first()):
            raise ValidationError(f"The portal has this collector already, as the pool “{other}”.")
        return collector

    def save(self, commit: bool = True) -> Pool:
        token = self.cleaned_data["new_token"]
        if token or self.cleaned_data.get("forget_token"):
            return self.save_changes(token=token)
        return self.save_changes()


class QueueForm(ChangesOnly[Queue]):
    """For a queue with one of the shipped templates, and at most one CE."""

    schedd = forms.ChoiceField(
        help_text="It submits the pilots, and must see the portal's pilot directory."
    )
    endpoint = forms.CharField(
        label="CE",
        max_length=200,
        help_text="Such as ce.example.org:9619, or https://ce.example.org:443/arex for an ARC CE.",
    )
    token_file = forms.CharField(
        required=False,
        max_length=500,
        help_text="The whole path of a SciToken for this CE, on the schedd's host.",
    )
    field_order = ("name", "schedd", "endpoint", "executable_file", "token_file", "credential")

    class Meta:
        model = Queue
        fields = ("name", "schedd", "executable_file", "credential", "cores", "memory_mb")
        labels: ClassVar = {
            "executable_file": "Pilot script",
            "credential": "Or a stored credential",
            "memory_mb": "Memory (MB)",
        }
        help_texts: ClassVar = {
            "name": "Such as the site's name. Queues named SITE/a and SITE/b count as one site.",
            "executable_file": "A file in the pilot directory. The check tells you where that is.",
            "credential": "A directory of tokens, or tokens that the portal fetches.",
            "cores": "Of one pilot.",
            "memory_mb": "Of one pilot, for all of its cores.",
        }

    def __init__(self, data: Any, queue: Queue, pool: Pool, template: SubmitTemplate) -> None:
        self.link = queue.links.first() if queue.pk else None
        self.kind, self.old_credential = template.name, queue.credential
        initial: dict[str, Any] = {"endpoint": self.link and self.link.ce.name}
        if queue.credential and queue.credential.kind == Credential.Kind.FILE:
            initial |= {"token_file": queue.credential.path, "credential": None}
        super().__init__(data, instance=queue, initial=initial)
        fields: dict[str, Any] = self.fields
        names = dict.fromkeys([*pool.schedds.values_list("name", flat=True), *queue.schedds])
        fields["schedd"].choices = [(name, name) for name in names]
        fields["credential"].queryset = Credential.objects.exclude(kind=Credential.Kind.FILE)
        for name in ("cores", "memory_mb"):
            fields[name].required = True
            fields[name].validators.append(MinValueValidator(1))
        if queue.pk:
            del fields["name"]
        if self.kind == LOCAL_PILOT:
            del fields["endpoint"], fields["executable_file"]
            fields["token_file"].help_text = (
                "The whole path of an IDTOKEN with which the pilot may join the pool. If you are "
                "not sure, leave this empty: the test pilot will tell you."
            )
        else:
            fields["executable_file"].required = True
        if self.kind == LOCAL_PILOT or not fields["credential"].queryset.exists():
            del fields["credential"]

    @classmethod
    def for_new_queue(cls, data: Any, pool: Pool, template: SubmitTemplate) -> "QueueForm":
        """It gets no pilot until one is asked for."""
        queue = Queue(pool=pool, template=template, cores=1, memory_mb=1000)
        queue.mode, queue.demand = Queue.Mode.DRY_RUN, Queue.Demand.ON_REQUEST
        queue.max_workers = FIRST_MAX_WORKERS
        queue.job_sums_used = ""  # or a job that asks for 1 MB would get a pilot of 1 MB
        queue.executable_file = "" if template.name == LOCAL_PILOT else "pilot.sh"
        return cls(data, queue, pool, template)

    @staticmethod
    def fits(queue: Queue) -> bool:
        if queue.template is None or queue.template.name not in KINDS:
            return False
        return queue.links.count() == (queue.template.name != LOCAL_PILOT)

    def clean_endpoint(self) -> str:
        endpoint = str(self.cleaned_data["endpoint"])
        ce = ComputeElement(name=endpoint, flavour=self.kind)
        ComputeElement._meta.get_field("name").run_validators(endpoint)
        if " " in endpoint or not ce.host or ("//" in endpoint and not ce.is_arc):
            raise ValidationError("Give the CE as HOST or HOST:PORT, or an ARC CE's https:// URL.")
        return endpoint

    def clean_token_file(self) -> str:
        if path := str(self.cleaned_data["token_file"]):
            try:
                Credential(kind=Credential.Kind.FILE, path=path).full_clean(exclude=["name"])
            except ValidationError as error:
                raise ValidationError(error.messages) from None
        return path

    def clean(self) -> None:
        super().clean()
        given = [name for name in ("token_file", "credential") if self.cleaned_data.get(name)]
        if len(given) > 1:
            self.add_error("credential", "Give a token file or a credential, but not both.")
        needs_one = self.kind != LOCAL_PILOT and not self.instance.x509_user_proxy
        if needs_one and not given and "token_file" not in self.errors:
            self.add_error("token_file", "A CE takes no pilot without a token.")

    @edit()
    def save(self, commit: bool = True) -> Queue:
        also: dict[str, Any] = {}
        if self.kind == LOCAL_PILOT and not self.instance.pk:
            also["slot_requirement"] = f'PilotQueue == "{self.instance.name}"'
        if {"token_file", "credential"} & set(self.changed_data):
            also["credential"] = self.cleaned_data.get("credential") or self._token_credential()
        queue = self.save_changes(**also)
        if "endpoint" in self.changed_data:
            self._save_ce(self.cleaned_data["endpoint"])
        return queue

    def _token_credential(self) -> Credential | None:
        if not (path := self.cleaned_data["token_file"]):
            return None
        wanted = {"kind": Credential.Kind.FILE, "path": path}
        if known := Credential.objects.filter(**wanted).first():
            return known
        old = self.old_credential
        is_own = old and old.kind == Credential.Kind.FILE and old.queues.count() == 1
        credential = old if old and is_own else Credential(name=Truncator(path).chars(200))
        renamed = {"name": Truncator(path).chars(200)} if credential.name == credential.path else {}
        update(credential, wanted | renamed)
        return credential

    def _save_ce(self, endpoint: str) -> None:
        """A CE that only this queue has is corrected, so that no misspelt one is left behind."""
        ce = ComputeElement.objects.filter(name=endpoint).first()
        if ce is None:
            is_own = self.link and self.link.ce.links.count() == 1
            ce = self.link.ce if self.link and is_own else ComputeElement(flavour=self.kind)
            update(ce, {"name": endpoint, "hostname": ""})
        if self.link:
            update(self.link, {"ce": ce})
        else:
            self.instance.links.create(ce=ce)


class DemandForm(ChangesOnly[Queue]):
    class Meta:
        model = Queue
        fields = ("demand", "job_constraint", "max_workers", "max_waiting")
        widgets: ClassVar = {"job_constraint": forms.Textarea(attrs={"rows": 2})}
        help_texts: ClassVar = {
            "demand": "Following idle jobs sends a pilot for each. Keeping pilots waiting tops "
            "them up to “max waiting”, whether or not there are jobs.",
            "job_constraint": 'The idle jobs to follow, such as Owner == "alice", or true for all.',
            "max_workers": "The most pilots that may wait and run together.",
            "max_waiting": "The most that may wait. Blank leaves only the limit above.",
        }

    def clean(self) -> None:
        super().clean()
        follows = self.cleaned_data.get("demand") == Queue.Demand.FOLLOW_JOBS
        if follows and self.cleaned_data.get("job_constraint") == "":
            self.add_error("job_constraint", "Blank matches no job. Give true to follow them all.")
