"""Single sign-on through OpenID Connect. The provider's groups set the role at every sign-in."""

import logging
import re
from collections.abc import Mapping
from itertools import count
from typing import Any

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import Group, User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from portal.access import OPERATOR, VIEWER
from portal.models import Identity

log = logging.getLogger(__name__)

FAILED = "Single sign-on failed. Try again; the portal's log has the cause."
NO_ACCESS = "You are in no group that may use this portal."


@login_not_required
def start(request: HttpRequest) -> HttpResponse:
    provider = _provider()
    wanted = request.GET.get("next", "")
    request.session["after_sso"] = wanted if url_has_allowed_host_and_scheme(wanted, None) else "/"
    callback = request.build_absolute_uri(reverse("sso-callback"))
    try:
        return provider.authorize_redirect(request, callback)  # type: ignore[no-any-return]
    except OSError as error:
        log.warning("Single sign-on failed: %s", error)
        raise PermissionDenied(FAILED) from None


@login_not_required
def finish(request: HttpRequest) -> HttpResponse:
    user = _update_user(_verified_claims(request))
    if user is None:
        raise PermissionDenied(NO_ACCESS)
    wanted = request.session.pop("after_sso", "/")
    login(request, user, "django.contrib.auth.backends.ModelBackend")
    return HttpResponseRedirect(wanted)


def role_for(claims: Mapping[str, Any], config: Mapping[str, str]) -> str | None:
    groups = claims.get(config["groups_claim"])
    groups = groups if isinstance(groups, list) else [groups]
    for role, granting in ((OPERATOR, "operator_groups"), (VIEWER, "viewer_groups")):
        if any(name.strip() in groups for name in config[granting].split(",") if name.strip()):
            return role
    return None


def _provider() -> Any:
    config = settings.PORTAL_OIDC
    if not config:
        raise Http404("Single sign-on is not set up.")
    from authlib.integrations.django_client import OAuth  # an optional extra

    return OAuth().register(
        "provider",
        client_id=config["client_id"],
        client_secret=config["client_secret"],
        server_metadata_url=f"{config['issuer'].rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": config["scopes"],
            "code_challenge_method": "S256",
            "default_timeout": 15,
        },
    )


def _verified_claims(request: HttpRequest) -> Mapping[str, Any]:
    provider = _provider()
    from authlib.common.errors import AuthlibBaseError
    from joserfc.errors import JoseError

    try:
        return provider.authorize_access_token(request)["userinfo"]  # type: ignore[no-any-return]
    except (AuthlibBaseError, JoseError, KeyError, OSError) as error:
        log.warning("Single sign-on failed: %r", error)
        raise PermissionDenied(FAILED) from None


@transaction.atomic
def _update_user(claims: Mapping[str, Any]) -> User | None:
    """None for a person who gets no access. No local account is ever matched by its name."""
    role = role_for(claims, settings.PORTAL_OIDC)
    who = {"issuer": claims["iss"], "subject": claims["sub"]}
    if identity := Identity.objects.filter(**who).first():
        user = identity.user
    elif role:
        user = User.objects.create_user(
            _free_name(claims.get("preferred_username") or claims["sub"])
        )
        Identity.objects.create(user=user, **who)
    else:
        return None
    user.groups.remove(*Group.objects.filter(name__in=(VIEWER, OPERATOR)))
    user.groups.add(*Group.objects.filter(name=role or ""))
    user.is_staff = role == OPERATOR or user.is_superuser
    user.save()
    return user if role and user.is_active else None


def _free_name(wanted: str) -> str:
    name = re.sub(r"[^\w.@+-]", "_", wanted)[:140]
    names = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())
