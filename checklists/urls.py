from django.urls import path

from checklists import views

urlpatterns = [
    path("", views.Table.as_view(), name="coverage"),
    path("map/", views.HeatMapPage.as_view(), name="coverage-map"),
    path("deployed/", views.Deployed.as_view(), name="deployed"),
    path("<slug:checklist>/<slug:attribute>/", views.AttributePage.as_view(), name="attribute"),
    path(
        "<slug:checklist>/<slug:attribute>/jobs/", views.CoveredJobs.as_view(), name="covered-jobs"
    ),
]
