from datetime import timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.views import PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse, reverse_lazy

from jobs.models import HistoryGap
from pools import selection
from pools.dumps import describe_counts
from pools.models import Pool
from pools.selection import PoolPage
from portal import overview
from portal.auth.roles import UPLOAD_DUMPS
from portal.search import search
from portal.uploads import import_uploads
from usage.tasks import add_uploads


class Overview(PoolPage):
    template_name = "portal/overview.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        pool = self.pool
        gaps = HistoryGap.objects.filter(
            schedd__pool=pool, found_at__gt=pool.now - timedelta(days=3)
        )
        return super().get_context_data(
            totals=overview.pool_row(pool),
            schedds=overview.schedd_rows(list(pool.schedds.all())),
            gaps=gaps.select_related("schedd")[:10],
            charts=None if pool.is_dump else overview.charts(pool, self.request.GET),
            day_ago=pool.now - timedelta(days=1),
        )


class Search(PoolPage):
    template_name = "portal/search.html"

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        query = request.GET.get("q", "")
        hits = search(self.pool, query)
        if len(hits) == 1:
            return redirect(hits[0].url)
        return self.render_to_response(self.get_context_data(searched=query, hits=hits))


class PasswordChange(SuccessMessageMixin[PasswordChangeForm], PasswordChangeView):
    template_name = "portal/password.html"
    success_url = reverse_lazy("password")
    success_message = "Your password was changed."


class UploadForm(forms.Form):
    name = forms.CharField(
        label="Pool name",
        max_length=100,
        help_text="A new name, or that of a pool made of dumps. "
        "With a live pool's name, history files are added to its usage.",
    )


def upload(request: HttpRequest) -> HttpResponse:
    if not request.user.has_perm(UPLOAD_DUMPS):
        raise PermissionDenied("Only Operators can upload dumps.")
    form = UploadForm(request.POST or None)
    if form.is_valid():
        name, files = form.cleaned_data["name"], request.FILES.getlist("files")
        try:
            if live := Pool.objects.filter(name=name, kind=Pool.Kind.LIVE).first():
                add_uploads(live, files, request.user)
                return redirect(reverse("usage-history", query={"pool": name}))
            pool, results = import_uploads(name, files)
        except ValidationError as error:
            form.add_error(None, error.messages)
        else:
            for result in results:
                messages.success(request, str(result))
                for warning in result.warnings:
                    messages.warning(request, warning)
            # Not to the overview, which reloads itself until the dumps are read.
            return redirect(reverse("upload", query={"pool": pool.name}))
    shown = selection.for_page(request)
    dumps = shown.dumps.defer("content") if shown else ()
    context = {
        "form": form,
        "dumps": [(dump, describe_counts(dump.counts)) for dump in dumps],
        "limit_mb": settings.PORTAL_MAX_DUMP_MB,
        "pool": shown,
    }
    return render(request, "portal/upload.html", context, status=400 if form.errors else 200)
