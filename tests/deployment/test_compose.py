"""The compose file, checked with no engine. The fault test runs its commands."""

import subprocess
import sys

import yaml

from tests.harness.processes import ROOT

FILE = ROOT / "docker/compose.yaml"


def test_it_fits_the_compose_specification():
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema=compose-spec", FILE]
    checked = subprocess.run(command, capture_output=True, text=True, check=False)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_only_the_web_port_is_published_and_no_secret_has_a_default():
    services = yaml.safe_load(FILE.read_text())["services"]
    published = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert published == {"web": ["127.0.0.1:8000:8000"]}
    assert services["web"]["environment"]["PORTAL_SECRET_KEY"].startswith("${PORTAL_SECRET_KEY:?")
    assert "${POSTGRES_PASSWORD:?" in services["postgresql"]["environment"]["POSTGRES_PASSWORD"]
