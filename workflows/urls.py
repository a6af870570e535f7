from django.urls import path

from workflows import views

urlpatterns = [
    path("right-sizing/", views.RankingPage.as_view(), name="right-sizing"),
    path("right-sizing/advice/", views.AdvicePage.as_view(), name="sizing-advice"),
]
