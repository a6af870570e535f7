from typing import Any

from rest_framework import serializers

from actions.activity.sources import Topic


class EntrySerializer(serializers.Serializer[Any]):
    at = serializers.DateTimeField()
    by = serializers.CharField(allow_null=True)
    topic = serializers.ChoiceField(Topic.choices)
    pool = serializers.CharField(allow_null=True)
    what = serializers.CharField()
    why = serializers.CharField(allow_null=True)
    result = serializers.SerializerMethodField()
    link = serializers.CharField(allow_null=True)

    class Meta:
        ref_name = "ActivityEntry"

    def get_result(self, entry: Any) -> str:
        return "; ".join(entry.result)
