from typing import Any

from django.apps import AppConfig, apps
from django.db.models.signals import post_migrate


class PortalConfig(AppConfig):
    name = "portal"
    verbose_name = "API"

    def ready(self) -> None:
        # The last app's signal comes when every app has had its permissions made.
        last = [app for app in apps.get_app_configs() if app.models_module][-1]
        post_migrate.connect(_add_defaults, sender=last)


def _add_defaults(**kwargs: Any) -> None:
    from portal.defaults import add_defaults

    add_defaults()
