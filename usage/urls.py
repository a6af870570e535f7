from django.urls import path

from usage import views

urlpatterns = [
    path("usage/", views.UsagePage.as_view(), name="usage"),
    path("usage/history/", views.HistoryPage.as_view(), name="usage-history"),
]
