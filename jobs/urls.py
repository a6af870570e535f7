from django.urls import path

from jobs import views

urlpatterns = [
    path("jobs/", views.JobList.as_view(), name="jobs"),
    path("jobs/<int:pk>/", views.JobPage.as_view(), name="job"),
    path("owners/", views.OwnerList.as_view(), name="owners"),
    path("workflows/", views.WorkflowList.as_view(), name="workflows"),
    path("sites/", views.SiteList.as_view(), name="sites"),
]
