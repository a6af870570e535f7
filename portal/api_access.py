"""Sign-in and roles for the API."""

from datetime import timedelta
from typing import Any

import knox.auth
from django.utils import timezone
from drf_spectacular.contrib.knox_auth_token import KnoxTokenScheme
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from portal.access import NO_ROLE, may_read


class HasRole(BasePermission):
    message = NO_ROLE

    def has_permission(self, request: Request, view: Any) -> bool:
        return may_read(request.user)


class TokenAuthentication(knox.auth.TokenAuthentication):  # type: ignore[misc]
    def authenticate_credentials(self, token: bytes) -> tuple[Any, Any]:
        if not token.isalnum():
            raise AuthenticationFailed("Invalid token.")
        user, stored = super().authenticate_credentials(token)
        now = timezone.now()
        if not stored.last_used_at or now - stored.last_used_at > timedelta(minutes=5):
            type(stored).objects.filter(pk=stored.pk).update(last_used_at=now)
        return user, stored


class TokenScheme(KnoxTokenScheme):  # type: ignore[no-untyped-call]
    target_class = "portal.api_access.TokenAuthentication"
    name = "token"
