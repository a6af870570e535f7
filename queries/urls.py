from django.urls import path

from queries import views

urlpatterns = [
    path("query/", views.QueryPage.as_view(), name="query"),
    path("query/names/<slug:field>/", views.Completions.as_view(), name="query-names"),
    path("query/saved/", views.save, name="save-query"),
    path("query/saved/<int:pk>/delete/", views.delete, name="delete-query"),
]
