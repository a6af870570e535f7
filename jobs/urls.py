from django.urls import path

from jobs import lists, views
from jobs.reports import demand_views, efficiency_views

urlpatterns = [
    path("jobs/", lists.JobList.as_view(), name="jobs"),
    path("jobs/clusters/", lists.ClusterList.as_view(), name="clusters"),
    path("jobs/columns/", lists.choose_columns, name="job-columns"),
    path("jobs/<int:pk>/", views.JobPage.as_view(), name="job"),
    path("efficiency/", efficiency_views.EfficiencyList.as_view(), name="efficiency"),
    path("efficiency/group/", efficiency_views.GroupPage.as_view(), name="group"),
    path("condor_progress.py", views.download_reporter, name="reporter"),
    path("owners/", views.OwnerList.as_view(), name="owners"),
    path("sites/", views.SiteList.as_view(), name="sites"),
    path("demand/", demand_views.DemandMatrix.as_view(), name="demand"),
]
