from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404

from pools import questions
from pools.filters import MachineFilters, SlotFilters
from pools.models import Machine, Pool, Slot
from pools.selection import PoolListPage, PoolPage
from pools.serializers import MachineSerializer, SlotSerializer

MAX_SLOTS_SHOWN = 200


class CapacityList(PoolListPage):
    def lacking(self) -> set[str]:
        names = set() if self.pool.machines_name_sites else {"site"}
        return names if self.pool.machines.filter(gpus__gt=0).exists() else names | {"has_gpus"}


class MachineList(CapacityList):
    template_name = "pools/machines.html"
    noun = "machine"
    default_sort = "name"
    filterset_class = MachineFilters
    serializer_class = MachineSerializer

    def rows(self) -> QuerySet[Machine]:
        return self.pool.machines.all()


class SlotList(CapacityList):
    template_name = "pools/slots.html"
    noun = "slot"
    default_sort = "name"
    filterset_class = SlotFilters
    serializer_class = SlotSerializer

    def rows(self) -> QuerySet[Slot]:
        return self.pool.slots.all()


class MachinePage(PoolPage):
    """Also for a host that has left the collector, since its jobs are still on record."""

    template_name = "pools/machine.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        name = self.kwargs["name"].lower().replace("\0", "")
        return super().get_context_data(
            host=name,
            machine=self.pool.machines.filter(name=name).first(),
            slots=self.pool.slots.filter(machine=name).order_by("name")[:MAX_SLOTS_SHOWN],
        )


class QuestionPage(PoolPage):
    """Each topic has a template of its name, which shows the answer."""

    template_name = "pools/question.html"

    def find_pool(self) -> Pool:
        self.question = get_object_or_404(
            questions.open_to(self.request.user), pk=self.kwargs["pk"]
        )
        return self.question.pool

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(
            question=self.question, answer_template=f"answers/{self.question.topic}.html"
        )
