from django.urls import re_path

from history import views

ANY, SIZED = r"^(?P<kind>site|workflow|owner|group)s/home/", r"^(?P<kind>workflow|owner)s/home/"

# The name is a parameter, since a browser would change a path such as "a/../b".
urlpatterns = [
    re_path(ANY + "$", views.HomePage.as_view(), name="home"),
    re_path(ANY + "parts/breakdowns/$", views.Breakdowns.as_view(), name="home-breakdowns"),
    re_path(SIZED + "parts/right-sizing/$", views.RightSizing.as_view(), name="home-right-sizing"),
]
