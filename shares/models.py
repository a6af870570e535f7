from django.db import models

from pools.models import Pool


class AccountingAds(models.Model):
    """The last that the collector listed."""

    pool = models.OneToOneField(Pool, models.CASCADE, primary_key=True, related_name="+")
    ads = models.JSONField()  # as `accounts.ATTRIBUTES` names them
    listed = models.BooleanField(default=True)  # in the collector's last answer

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.pool)
