from typing import Any

from django.apps import AppConfig, apps
from django.contrib.admin.apps import SimpleAdminConfig
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate

from actions.signals import acted


class PortalConfig(AppConfig):
    name = "portal"
    default = True
    verbose_name = "API"

    def ready(self) -> None:
        # The last app's signal comes when every app has had its permissions made.
        last = [app for app in apps.get_app_configs() if app.models_module][-1]
        post_migrate.connect(_add_defaults, sender=last)
        connection_created.connect(_switch_off_jit)
        acted.connect(_poll_at_once)


class AdminConfig(SimpleAdminConfig):
    """urls.py finds the admins, since a poll needs none."""

    default_site = "portal.admin_site.AdminSite"


def _switch_off_jit(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    """On a large table, PostgreSQL takes longer to compile our queries than to run them."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET jit = off")


def _add_defaults(**kwargs: Any) -> None:
    from portal.defaults import add_defaults

    add_defaults()


def _poll_at_once(pool: Any, schedd: Any, **kwargs: Any) -> None:
    from portal import cycle

    if schedd:
        cycle.poll_schedd(schedd, wait=True)
    else:
        cycle.poll_collector(pool, wait=True)
