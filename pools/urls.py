from django.urls import path

from pools import views

urlpatterns = [
    path("machines/", views.MachineList.as_view(), name="machines"),
    path("machines/<path:name>/", views.MachinePage.as_view(), name="machine"),
    path("slots/", views.SlotList.as_view(), name="slots"),
    path("questions/<uuid:pk>/", views.QuestionPage.as_view(), name="question"),
]
