"""The real settings, kept away from the user's own data."""

import atexit
import os
import shutil
import tempfile

_data = tempfile.mkdtemp(prefix="condor-portal-tests-")
atexit.register(shutil.rmtree, _data, ignore_errors=True)
os.environ["PORTAL_DATA_DIR"] = _data
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")
os.environ.pop("REDIS_URL", None)

from portal.settings import *  # noqa: E402, F403
from portal.settings import DATABASES  # noqa: E402

if not os.environ["DATABASE_URL"]:
    DATABASES["default"]["TEST"] = {"NAME": f"{_data}/test.sqlite3"}  # threads need a file
PORTAL_THREADS = 0  # threads would not see a test's transaction
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
