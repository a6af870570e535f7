from django.contrib import admin
from django.contrib.auth import views as auth
from django.contrib.auth.decorators import login_not_required
from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from portal import views
from portal.auth import sso, tokens
from portal.metrics import MetricsView
from web.edits.merging import protect_edits

admin.autodiscover()
protect_edits(admin.site)

login = auth.LoginView.as_view(template_name="portal/login.html")

urlpatterns = [
    path("", views.Overview.as_view(), name="overview"),
    path("coverage/", include("checklists.urls")),
    path("metrics", MetricsView.as_view(), name="metrics"),
    path("", include("history.urls")),
    path("", include("actions.urls")),
    path("", include("problems.urls")),
    path("", include("throttling.urls")),
    path("", include("queues.urls")),
    path("", include("usage.urls")),
    path("", include("shares.urls")),
    path("", include("capacity.urls")),
    path("", include("queries.urls")),
    path("", include("workflows.urls")),
    path("", include("jobs.urls")),
    path("", include("pools.urls")),
    path("search/", views.Search.as_view(), name="search"),
    path("start/", include("portal.guides.urls")),
    path("upload/", views.upload, name="upload"),
    path("accounts/login/", login, name="login"),
    path("accounts/sso/", sso.start, name="sso"),
    path("accounts/sso/callback/", sso.finish, name="sso-callback"),
    path("accounts/logout/", login_not_required(auth.LogoutView.as_view()), name="logout"),
    path("accounts/password/", views.PasswordChange.as_view(), name="password"),
    path("accounts/tokens/", tokens.tokens, name="tokens"),
    path("admin/login/", login),  # the admin's own asks for "staff status"
    path("admin/", admin.site.urls),
    path("api/v1/schema/", SpectacularAPIView.as_view(), name="schema"),
    path("api/v1/docs/", SpectacularSwaggerSplitView.as_view(url_name="schema"), name="api-docs"),
    path("api/v1/", include("portal.api")),
]
