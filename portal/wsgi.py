import gc
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

application = get_wsgi_application()

# Otherwise a collection of all the loaded code holds up one page in every few by 0.1 s.
import_module(settings.ROOT_URLCONF)
gc.freeze()
gc.set_threshold(50_000)
