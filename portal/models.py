from datetime import timedelta
from typing import Any

from django.db import models
from knox.models import AbstractAuthToken


class ApiToken(AbstractAuthToken):  # type: ignore[misc]
    """Only a hash of the token is stored."""

    name = models.CharField(max_length=100)
    last_used_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API token"
        ordering = ("-created",)

    def __str__(self) -> str:
        return f"{self.name} ({self.user})"

    @classmethod
    def issue(cls, user: Any, name: str, days: int | None) -> str:
        _, token = cls.objects.create(user, timedelta(days=days) if days else None, name=name)
        return str(token)
