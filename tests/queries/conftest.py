import pytest

from tests.conftest import signed_in


@pytest.fixture
def ask(viewer):
    """Runs a query through the API, and gives its result with the rows."""

    def ask(constraint="", **terms):
        response = start(viewer, constraint=constraint, **terms)
        assert response.status_code == 202, response.content
        result = response.json()
        rows = viewer.get(result["rows_url"], {"page_size": 1000}).json()
        return result | {"rows": rows.get("results")}

    return ask


@pytest.fixture
def colleague(db):
    return signed_in("colleague", "Viewer")


def start(client, **terms):
    return client.post("/api/v1/queries/", terms, "application/json")


def job_ids(result):
    return [row["job_id"] for row in result["rows"]]
