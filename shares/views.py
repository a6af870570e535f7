from typing import Any, ClassVar

from pools.selection import PoolListPage
from shares.forms import GroupForm, UserForm
from shares.serializers import AccountingGroupSerializer, GroupUserSerializer
from web.lists import Listing


class GroupList(PoolListPage):
    template_name = "shares/groups.html"
    noun = "group"
    serializer_class: ClassVar[Any] = AccountingGroupSerializer
    form_class = GroupForm

    def listing(self) -> Listing:
        form = self.form_class(self.parameters())
        self.found = form.rows(self.pool) if form.is_valid() else []
        return Listing(form, self.found)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        negotiators = {row.get("negotiator") for row in self.found} - {None}
        return super().get_context_data(
            stale=next((row for row in self.found if row.get("stale")), None),
            several_negotiators=len(negotiators) > 1,
            **kwargs,
        )


class UserList(GroupList):
    template_name = "shares/users.html"
    noun = "user"
    serializer_class = GroupUserSerializer
    form_class = UserForm

    def lacking(self) -> set[str]:
        return set() if self.pool.group_names else {"group"}
