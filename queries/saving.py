"""Who sees, and who may change, a saved query."""

from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Q, QuerySet

from queries.models import SavedQuery

MAX_PER_USER = 200


def seen_by(user: Any) -> QuerySet[SavedQuery]:
    return SavedQuery.objects.filter(Q(owner=user.pk) | Q(shared=True)).select_related("owner")


def may_delete(user: Any, saved: SavedQuery) -> bool:
    return bool(saved.owner_id == user.pk or user.is_superuser)


def save(user: Any, name: str, **fields: Any) -> tuple[SavedQuery, bool]:
    """Takes the place of the user's own query of that name. Also returns whether it is new."""
    if SavedQuery.objects.filter(owner=user).exclude(name=name).count() >= MAX_PER_USER:
        raise ValidationError(f"You have {MAX_PER_USER} saved queries. Delete one first.")
    return SavedQuery.objects.update_or_create(owner=user, name=name, defaults=fields)


def delete(user: Any, saved: SavedQuery) -> None:
    if not may_delete(user, saved):
        raise PermissionDenied("Only its owner or an Administrator may delete a saved query.")
    saved.delete()
