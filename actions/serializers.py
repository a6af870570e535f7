from typing import Any

from django.http import QueryDict
from rest_framework import serializers

from actions.forms import MAX_ID
from actions.kinds import Kind, Outcome, State
from actions.models import Action, Target
from actions.resources import RESOURCES
from actions.selection import MAX_JOBS
from web.api import CleanedSerializer


class FiltersField(serializers.DictField):
    child = serializers.JSONField()

    def to_internal_value(self, data: Any) -> Any:
        """As a URL would have them."""
        parameters = QueryDict(mutable=True)
        for name, value in super().to_internal_value(data).items():
            values = value if isinstance(value, list) else [value]
            if not values or not all(isinstance(each, str | int) for each in values):
                raise serializers.ValidationError(f"{name!a} needs text, a number or a list.")
            parameters.setlist(name, list(map(str, values)))
        return parameters


class ActionRequestSerializer(CleanedSerializer):
    """Give exactly one of `jobs`, `filters`, `query` and `machine`."""

    pool = serializers.CharField(required=False, help_text="May be left out if there is only one.")
    action = serializers.ChoiceField(Kind.choices, source="kind")
    jobs = serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=MAX_ID),
        max_length=MAX_JOBS,
        required=False,
        help_text="The `id` of each, as in `jobs/`.",
    )
    filters = FiltersField(required=False, help_text="Those of `jobs/`.")
    query = serializers.UUIDField(required=False, help_text="The id of a query's result.")

    class Meta:
        model = Action
        fields = ("pool", "action", "reason", "jobs", "filters", "query", "machine", *RESOURCES)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        subject = {name: attrs.pop(name, None) for name in ("jobs", "filters", "query")}
        pool = attrs.pop("pool", None)
        on_machine = Kind(attrs["kind"]).is_for_machines
        if on_machine != bool(attrs.get("machine")) or (on_machine and any(subject.values())):
            raise serializers.ValidationError("Draining takes a machine, and the rest take jobs.")
        return {"pool": pool, "subject": subject, "action": Action(**super().validate(attrs))}


class OwnerCountSerializer(serializers.Serializer[Any]):
    owner = serializers.CharField(allow_null=True)
    jobs = serializers.IntegerField()


class LeftOutSerializer(serializers.Serializer[Any]):
    cause = serializers.CharField()
    jobs = serializers.IntegerField()


class ActionSerializer(serializers.ModelSerializer[Action]):
    url = serializers.HyperlinkedIdentityField("api-action-detail")
    pool = serializers.CharField(source="pool_name")
    action = serializers.ChoiceField(Kind.choices, source="kind")
    title = serializers.CharField()
    state = serializers.ChoiceField(State.choices)
    owners = OwnerCountSerializer(many=True)
    left_out = LeftOutSerializer(many=True)
    warnings = serializers.ListField(child=serializers.CharField())
    needs_count = serializers.BooleanField()
    expires_at = serializers.DateTimeField(allow_null=True)
    outcomes = serializers.DictField(child=serializers.IntegerField())
    error = serializers.CharField(source="why_stopped")

    class Meta:
        model = Action
        fields = (
            *("id", "url", "pool", "action", "title", "state", "by", "reason", "machine"),
            *RESOURCES,
            *("chosen_by", "jobs", "owners", "running_jobs", "lost_core_hours", "left_out"),
            *("warnings", "needs_count", "previewed_at", "expires_at", "confirmed_at", "ended_at"),
            *("outcomes", "error"),
        )


class TargetSerializer(serializers.ModelSerializer[Target]):
    job_id = serializers.CharField(allow_null=True)
    previewed_as = serializers.CharField(source="status")
    outcome = serializers.ChoiceField(Outcome.choices)

    class Meta:
        model = Target
        fields = ("daemon", "job_id", "global_id", "owner", "previewed_as", "outcome", "detail")


class ConfirmationSerializer(serializers.Serializer[Any]):
    count = serializers.IntegerField(
        required=False, help_text="The number of jobs. A large removal needs it."
    )
