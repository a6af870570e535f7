from typing import Any

from django.urls import reverse
from rest_framework import serializers

from queries import results
from queries.models import Result, SavedQuery
from queries.shell import command_line
from queries.validators import validate_columns

TERMS = ("over", "constraint", "attributes", "group_by")


def _names(help_text: str) -> serializers.ListField:
    return serializers.ListField(
        child=serializers.CharField(),
        default=list,
        validators=[validate_columns],
        help_text=help_text,
    )


class QuerySerializer(serializers.ModelSerializer[Any]):
    attributes = _names("The attributes to show.")
    group_by = _names("Count the ads by these attributes, and do not list them.")

    class Meta:
        model: Any = Result
        fields: tuple[str, ...] = TERMS
        extra_kwargs = {"over": {"default": "queue"}, "constraint": {"default": ""}}  # noqa: RUF012


class DaemonProgressSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    state = serializers.CharField(help_text="waiting, answered, failed or out of time")
    total = serializers.IntegerField(allow_null=True)
    read = serializers.IntegerField()
    error = serializers.CharField(allow_null=True)


class QueryResultSerializer(QuerySerializer):
    url = serializers.HyperlinkedIdentityField("api-query-detail")
    rows_url = serializers.HyperlinkedIdentityField("api-query-rows")
    page_url = serializers.SerializerMethodField()
    pool = serializers.CharField(source="pool.name")
    state = serializers.CharField(help_text="waiting, answered or failed")
    daemons = DaemonProgressSerializer(many=True)
    read = serializers.IntegerField()
    cut = serializers.BooleanField(source="is_full", help_text="It reached the limit on rows.")
    complete = serializers.SerializerMethodField()
    gaps = serializers.SerializerMethodField()
    absent = serializers.ListField(
        child=serializers.CharField(), help_text="The attributes that it names and no ad had."
    )
    command = serializers.SerializerMethodField()

    class Meta:
        model = Result
        fields = (
            *("id", "url", "rows_url", "page_url", "pool", *TERMS, "state", "asked_at", "ended_at"),
            *("daemons", "read", "matches", "undecided", "cut", "complete", "gaps", "absent"),
            "command",
        )

    def get_page_url(self, result: Result) -> str:
        return str(self.context["request"].build_absolute_uri(result.get_absolute_url()))

    def get_complete(self, result: Result) -> bool:
        return result.state == "answered" and not results.gaps(result)

    def get_gaps(self, result: Result) -> list[str]:
        return results.gaps(result)

    def get_command(self, result: Result) -> str:
        return command_line(result)


class SavedQuerySerializer(QuerySerializer):
    owner = serializers.CharField(source="owner.username", read_only=True)
    page_url = serializers.SerializerMethodField()

    class Meta:
        model = SavedQuery
        fields = ("id", "name", "owner", "shared", *TERMS, "page_url")
        extra_kwargs = QuerySerializer.Meta.extra_kwargs | {"shared": {"default": False}}

    def get_page_url(self, saved: SavedQuery) -> str:
        url = reverse("query", query=saved.parameters)
        return str(self.context["request"].build_absolute_uri(url))
