from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse


def home(request: HttpRequest, kind: str) -> HttpResponse:
    return redirect(reverse("group", query=request.GET.dict() | {"by": kind}))
