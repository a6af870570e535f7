"""Django's settings. Those that an operator may change are in docs/settings.md."""

import os
from datetime import timedelta
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext

from portal import environment

django_stubs_ext.monkeypatch()

PORTAL_DATA_DIR = environment.data_directory()
PORTAL_URL = environment.public_url()
PORTAL_PROXIES = environment.proxies()
PORTAL_KEEP_FINISHED_DAYS = environment.positive("PORTAL_KEEP_FINISHED_DAYS", 30)
PORTAL_KEEP_TREND_DAYS = environment.positive("PORTAL_KEEP_TREND_DAYS", 400)
PORTAL_MAX_DUMP_MB = environment.positive("PORTAL_MAX_DUMP_MB", 256)
PORTAL_STALLED_MINUTES = environment.positive("PORTAL_STALLED_MINUTES", 45)
PORTAL_PILOT_DIR = os.environ.get("PORTAL_PILOT_DIR") or str(PORTAL_DATA_DIR / "pilots")
PORTAL_EXECUTABLE_DIRS = environment.directories("PORTAL_EXECUTABLE_DIRS")
PORTAL_SUBMIT_ATTRIBUTES = (
    os.environ.get("PORTAL_SUBMIT_ATTRIBUTES", "").lower().replace(",", " ").split()
)
PORTAL_THREADS = environment.positive("PORTAL_THREADS", 4)
PORTAL_API_REQUESTS_PER_MINUTE = environment.positive("PORTAL_API_REQUESTS_PER_MINUTE", 3_000)
PORTAL_HOST = os.environ.get("PORTAL_HOST") or "127.0.0.1"
PORTAL_PORT = environment.positive("PORTAL_PORT", 8000)
PORTAL_OIDC = environment.oidc()

DEBUG = False
SECRET_KEY = environment.secret_key()
DATABASES = {"default": environment.database()}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = environment.time_zone()
USE_I18N = False
FORMAT_MODULE_PATH = "portal.formats"
ROOT_URLCONF = "portal.urls"

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if _public_host := urlsplit(PORTAL_URL).hostname:
    ALLOWED_HOSTS.append(_public_host)
    CSRF_TRUSTED_ORIGINS = [PORTAL_URL]
if PORTAL_URL.startswith("https://"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_HSTS_SECONDS = 180 * 86_400
# HSTS for subdomains, and preloading, are for the owner of the domain to decide.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "style-src": ["'self'", "'unsafe-inline'"],  # charts and bars are sized inline
        "img-src": ["'self'", "data:", "blob:"],
        "object-src": ["'none'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}

INSTALLED_APPS = [
    "portal",
    "history",
    "actions",
    "problems",
    "throttling",
    "queues",
    "queries",
    "checklists",
    "usage",
    "shares",
    "capacity",
    "workflows",
    "jobs",
    "pools",
    "web",
    "jazzmin",
    "portal.apps.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "django_celery_beat",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "knox",
    "rest_framework",
    "simple_history",
]

MIDDLEWARE = [
    "portal.runtime.probes.answer_probes",
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "portal.auth.limits.refuse_large_requests",
    "django.middleware.gzip.GZipMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "portal.auth.roles.RoleRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "simple_history.middleware.HistoryRequestMiddleware",
    "axes.middleware.AxesMiddleware",
]

# The wheel carries the checkout's `templates` inside this package.
_package = Path(__file__).parent
_templates = next(p for p in (_package / "templates", _package.parent / "templates") if p.is_dir())
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_templates],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["web.templatetags.web", "django.templatetags.static"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "portal.auth.roles.template_context",
            ],
        },
    }
]

STATIC_URL = "static/"
STATICFILES_DIRS = [("plotly", str(distribution("plotly").locate_file("plotly/package_data")))]
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 3600
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000  # the form of a checklist has up to 7 for each of 500 entries
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.TemporaryFileUploadHandler"]

LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "overview"
LOGOUT_REDIRECT_URL = "login"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword", "UserAttributeSimilarity")
]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
# By address alone, one person's mistakes would lock out everyone behind the same proxy.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_CLIENT_IP_CALLABLE = "portal.auth.proxies.client_address"
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
AXES_LOCKOUT_TEMPLATE = "portal/locked_out.html"
AXES_VERBOSE = False

KNOX_TOKEN_MODEL = "portal.ApiToken"  # noqa: S105
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "portal.auth.api.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["portal.auth.api.HasRole", "web.api_input.UsesAllInput"],
    "DEFAULT_PARSER_CLASSES": [
        "web.api_input.JsonParser",
        "rest_framework.parsers.FormParser",
        "rest_framework.parsers.MultiPartParser",
    ],
    "DEFAULT_THROTTLE_CLASSES": ["portal.auth.limits.RequestRate"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "web.paging.ApiPaging",
    "EXCEPTION_HANDLER": "web.api.handle_exception",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Condor Portal API",
    "DESCRIPTION": "Send `Authorization: Token …`. Times are ISO 8601, and unknown is `null`.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "ENUM_NAME_OVERRIDES": {
        "StatusEnum": "jobs.status.Status",
        "StateEnum": "queues.models.worker.State",
        "ActionStateEnum": "actions.kinds.State",
    },
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["portal.auth.api.HasRole"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
}

CELERY_BROKER_URL = os.environ.get("REDIS_URL", "")
CELERY_BEAT_SCHEDULER = "django_celery_beat.schedulers:DatabaseScheduler"
CELERY_TASK_IGNORE_RESULT = True
CELERY_TIMEZONE = TIME_ZONE
CELERY_WORKER_PREFETCH_MULTIPLIER = 1  # so that no task waits behind a slow schedd's
CELERY_WORKER_HIJACK_ROOT_LOGGER = False

JAZZMIN_SETTINGS = {
    "changeform_format": "single",
    "changeform_format_overrides": {"queues.queue": "horizontal_tabs"},
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {
        "handlers": ["stderr"],
        "level": environment.log_level(),
    },
    "loggers": {"django": {"level": "ERROR"}, "axes": {"level": "ERROR"}},
}
