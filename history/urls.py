from django.urls import re_path

from history import views

urlpatterns = [
    # The name is a parameter, since a browser would change a path such as "a/../b".
    re_path(r"^(?P<kind>site|workflow|owner|group)s/home/$", views.HomePage.as_view(), name="home"),
]
