from django.urls import path

from workflows import views

urlpatterns = [
    path("workflows/", views.WorkflowList.as_view(), name="workflows"),
    path("right-sizing/", views.RankingPage.as_view(), name="right-sizing"),
    path("right-sizing/advice/", views.AdvicePage.as_view(), name="sizing-advice"),
]
