from django.urls import path

from actions import views

urlpatterns = [
    path("actions/new/", views.NewAction.as_view(), name="new-action"),
    path("actions/<int:pk>/", views.ActionPage.as_view(), name="action"),
    path("activity/", views.ActivityList.as_view(), name="activity"),
]
