from django.conf import settings
from django.db import models


class ColumnChoice(models.Model):
    """The columns that a user wants in lists of jobs."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    names = models.JSONField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return ", ".join(self.names)
